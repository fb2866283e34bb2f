// One number or id, in each table that could have it.

import { parse, send, tables } from "./api.js";
import {
  badge,
  element,
  field,
  form,
  note,
  pairs,
  row,
  select,
  submitButton,
  text,
  when,
} from "./view.js";

/** @import {Row} from "./api.js" */

/** @param {Row} answer */
function found(answer) {
  /** @type {[string, import("./view.js").Child][]} */
  const about = [
    ["Key", answer.key],
    ["Matched", answer.matched],
    ["Source", answer.source],
    ["Last changed", when(answer.changed_at, true)],
    ["Last checked", when(answer.checked_at, true)],
  ];
  const records = /** @type {Row[]} */ (answer.records ?? [answer.record]);
  return element(
    "section",
    { className: "card" },
    element("h2", {}, `${answer.table} `, badge("found", "good")),
    ...records.map((record) =>
      pairs(Object.entries(record).map(([name, value]) => [name, text(value)])),
    ),
    pairs(about.filter(([, value]) => value)),
  );
}

/** @param {import("./view.js").Page} page */
export async function lookup({ main, attempt }) {
  const all = await tables();
  const names = all.map((it) => it.table);
  // Rate decks seldom have a region, so they are asked in one that another table has.
  const regionOf = new Map(all.map((it) => [it.table, it.sources?.[0]?.numbers.region]));
  const region = select([...new Set(regionOf.values())].filter(Boolean).map((it) => [it]));
  if (names.length === 0)
    return main.append(note("There are no tables yet. `numdip load` makes one."));
  const [query, table] = [
    element("input", { required: true }),
    select([["", "All tables"], ...names.map((it) => [it])]),
  ];
  const results = element("div", { ariaLive: "polite" });
  /** @param {string} name */
  const ask = async (name) => {
    const inRegion = region.value && !regionOf.get(name) ? `?region=${region.value}` : "";
    const reply = await send(`v1/lookup/${encodeURIComponent(name)}${inRegion}`, {
      body: [query.value],
      expected: [421, 503],
    });
    const answer = parse(await reply.text());
    return { ...(answer[0] ?? answer), table: name };
  };
  const submit = async () => {
    results.replaceChildren();
    const answers = await Promise.all((table.value ? [table.value] : names).map(ask));
    const others = Map.groupBy(
      answers.filter((it) => !it.record),
      (it) => it.error ?? `${it.key} is not there`,
    );
    const notes = Array.from(others, ([why, alike]) =>
      note(`${alike.map((it) => it.table).join(", ")}: ${why}`),
    );
    // A number's own record comes before those of its prefixes.
    const hits = answers
      .filter((it) => it.record)
      .sort((a, b) => Number("matched" in a) - Number("matched" in b));
    results.replaceChildren(...hits.map(found), ...notes);
  };
  const fields = row(
    field("A number in any spelling, or an id", query, "wide"),
    field("Table", table),
    ...(region.length > 1 ? [field("Region, if a table has none", region)] : []),
    submitButton("Look up"),
  );
  main.append(
    form(() => attempt(submit), fields),
    results,
  );
  query.focus();
}
