-- Grants each call its claims, all or none, unless claims that the asker has not seen leave no room.
--
-- KEYS[1]  a sorted set in which every score is 0, so that members are in the order of their bytes:
--          site (8), ticket (8), when it lapses (8), and then counter (8) and amount (8) by turns
-- ARGV[1]  the site and the ticket to claim under
-- ARGV[2]  the site and its oldest ticket that is still needed
-- ARGV[3]  how many milliseconds a claim lasts if its site never settles it
-- ARGV[4]  for each call, how many claims it has (2), and for each a counter, an amount and its room
-- ARGV[5…] by turns, the first and last bound of each stretch of members that the asker has not seen
--
-- Returns, for each call that is denied: its place, the claim's place, and what others have claimed.

local key, calls = KEYS[1], ARGV[4]
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local unseen = {}
for bound = 5, #ARGV, 2 do
  for _, member in ipairs(redis.call('ZRANGEBYLEX', key, ARGV[bound], ARGV[bound + 1])) do
    if struct.unpack('<d', member, 17) < now then
      redis.call('ZREM', key, member)
    else
      for at = 25, #member, 16 do
        local counter, amount = struct.unpack('<c8d', member, at)
        unseen[counter] = (unseen[counter] or 0) + amount
      end
    end
  end
end

local granted, denials, at, call = {}, {}, 1, 0
while at <= #calls do
  local count = struct.unpack('<H', calls, at)
  local first, is_denied = at + 2, false
  at = first + 24 * count
  for place = first, at - 1, 24 do
    local counter, _, room = struct.unpack('<c8dd', calls, place)
    if (unseen[counter] or 0) + (granted[counter] or 0) > room then
      is_denied = true
      denials[#denials + 1] = { call, (place - first) / 24, unseen[counter] or 0 }
    end
  end
  if not is_denied then
    for place = first, at - 1, 24 do
      local counter, amount = struct.unpack('<c8d', calls, place)
      granted[counter] = (granted[counter] or 0) + amount
    end
  end
  call = call + 1
end

if next(granted) then
  local member = { ARGV[1], struct.pack('<d', now + ARGV[3]) }
  for counter, amount in pairs(granted) do
    member[#member + 1] = struct.pack('<c8d', counter, amount)
  end
  redis.call('ZREMRANGEBYLEX', key, '[' .. string.sub(ARGV[2], 1, 8), '(' .. ARGV[2])
  redis.call('ZADD', key, 0, table.concat(member))
  redis.call('PEXPIRE', key, ARGV[3])
end
return denials
