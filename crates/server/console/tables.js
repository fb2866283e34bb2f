// Each table's sources and their freshness, and one table's latest changes.

import { lines, tables as list } from "./api.js";
import {
  badge,
  count,
  element,
  field,
  note,
  offer,
  refresh,
  row,
  select,
  table,
  text,
  when,
} from "./view.js";

/** @import {Row} from "./api.js" */

const CHANGES_SHOWN = 50;

/** @param {number} bytes */
function size(bytes) {
  const step = Math.min(4, Math.floor(Math.log10(Math.max(bytes, 1)) / 3));
  return `${(bytes / 1000 ** step).toFixed(step ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][step]}`;
}

/** @type {import("./view.js").Column[]} */
const SOURCES = [
  ["Table", (it) => it.table],
  ["Source", (it) => text(it.source)],
  [
    "Status",
    (it) => badge(it.error ?? it.status, it.error ? "bad" : it.status === "ok" ? "good" : "warn"),
  ],
  ["Match", (it) => text(it.match)],
  ["Keys", (it) => count(it.keys ?? 0), "number"],
  ["Size", (it) => size(it.bytes ?? 0), "number"],
  ["Version", (it) => text(it.version), "number"],
  ["Last changed", (it) => when(it.changed_at)],
  ["Last delivered", (it) => when(it.delivered_at)],
  ["Last checked", (it) => when(it.checked_at)],
];

/**
 * One side of a change, with only the fields in which it differs from the other.
 * @param {Row | null} side
 * @param {Row | null} other
 */
function difference(side, other) {
  if (Array.isArray(side)) return side.map(text).join("\n");
  const differs = Object.entries(side ?? {}).filter(
    ([name, value]) => !other || text(other[name]) !== text(value),
  );
  return differs.map(([name, value]) => `${name}: ${text(value)}`).join("\n");
}

/** @type {import("./view.js").Column[]} */
const CHANGES = [
  ["Key", (it) => it.key],
  ["Change", (it) => badge(it.op, it.op === "added" ? "good" : it.op === "removed" ? "bad" : "")],
  ["Before", (it) => difference(it.before, it.after), "long"],
  ["After", (it) => difference(it.after, it.before), "long"],
  ["Version", (it) => text(it.version), "number"],
  ["When", (it) => when(it.changed_at)],
];

/** @param {import("./view.js").Page} page */
export async function tables({ main, attempt, every }) {
  const [sources, changes, chosen] = [element("div"), element("div"), select([])];
  const depth = select([
    ["1", "The last version"],
    ["5", "The last 5"],
    ["20", "The last 20"],
  ]);
  const update = async () => {
    const all = await list();
    const rows = all.flatMap((it) =>
      (it.sources ?? [{}]).map((/** @type {Row} */ source) => ({ ...it, ...source })),
    );
    refresh(sources, table(SOURCES, rows, "There are no tables yet. `numdip load` makes one."));
    const sound = all.filter((it) => !it.error);
    const latest = sound.toSorted((a, b) => b.changed_at.localeCompare(a.changed_at))[0];
    const name = chosen.value || latest?.table;
    offer(
      chosen,
      sound.map((it) => [it.table]),
    ).value = name;
    const shown = sound.find((it) => it.table === name);
    if (!shown) return changes.replaceChildren();
    const since = Math.max(shown.oldest_version, shown.version - Number(depth.value));
    const found = await lines(
      `v1/tables/${encodeURIComponent(name)}/changes?since=${since}&limit=${CHANGES_SHOWN}`,
    );
    const more =
      found.length === CHANGES_SHOWN
        ? [note(`These are the first ${CHANGES_SHOWN}. \`numdip changes\` gives them all.`)]
        : [];
    found.sort((a, b) => b.version - a.version);
    refresh(
      changes,
      element("div", {}, table(CHANGES, found, "Its history holds no change."), ...more),
    );
  };
  chosen.onchange = depth.onchange = () => attempt(update);
  main.append(
    sources,
    element("h2", {}, "Recent changes"),
    row(field("Table", chosen), field("In", depth)),
    changes,
  );
  every(5000, update);
}
