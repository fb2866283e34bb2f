// Live charts of calls, and their totals for the period.

import { get } from "./api.js";
import { chart } from "./chart.js";
import { count, element, field, offer, refresh, row, select, table, text } from "./view.js";

/** @import {Row} from "./api.js" */

const INTERVALS = 60;
const MAX_LINES = 6;
const DIMENSIONS = ["account", "carrier", "destination"];
const PERIODS = [
  ["2", "2 minutes"],
  ["15", "15 minutes"],
  ["60", "Hour"],
  ["360", "6 hours"],
  ["1440", "Day"],
  ["10080", "Week"],
];
const MEASURES = "attempts,channels_max,asr,acd,margin";

/** @param {number} value */
const short = (value) =>
  value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @typedef {{title: string, measure: string, leastStep: number, format: (value: number) => string, ifNone: 0 | null}} Chart */

/** @type {Chart} */
const REFUSALS = { title: "Refused", measure: "refused", leastStep: 1, format: short, ifNone: 0 };
/** @type {Chart[]} */
const CHARTS = [
  { title: "Calls", measure: "attempts", leastStep: 1, format: short, ifNone: 0 },
  { title: "Channels", measure: "channels_max", leastStep: 1, format: short, ifNone: null },
  {
    title: "ASR",
    measure: "asr",
    leastStep: 0.01,
    format: (it) => `${Math.round(it * 100)}%`,
    ifNone: null,
  },
  { title: "ACD", measure: "acd", leastStep: 1, format: (it) => `${short(it)} s`, ifNone: null },
  { title: "Margin", measure: "margin", leastStep: 0.0001, format: short, ifNone: 0 },
];

/** @type {import("./view.js").Column[]} */
const TOTALS = [
  ["Calls", (it) => count(it.attempts), "number"],

  ["Most channels", (it) => text(it.channels_max), "number"],
  ["ASR", (it) => (it.asr === null ? "" : `${(it.asr * 100).toFixed(1)}%`), "number"],
  ["ACD", (it) => (it.acd === null ? "" : `${it.acd.toFixed(1)} s`), "number"],
  ["Margin", (it) => text(it.margin), "number"],
];

/** @param {string} name */
const capital = (name) => name[0].toUpperCase() + name.slice(1);

/**
 * @param {Record<string, string>} parameters
 * @param {string[]} terms
 * @returns {Promise<Row[]>}
 */
async function stats(parameters, terms = []) {
  const query = [
    ...Object.entries(parameters).filter(([, value]) => value),
    ...terms.map((it) => ["where", it]),
  ];
  return (await get(`v1/stats?${new URLSearchParams(query)}`)).rows;
}

/** @param {import("./view.js").Page} page */
export async function live({ main, attempt, every }) {
  const [period, split] = [
    select(PERIODS),
    select([
      ["carrier", "Carrier"],
      ["account", "Account"],
      ["destination", "Destination"],
      ["", "All together"],
    ]),
  ];
  const narrowing = DIMENSIONS.map(() => select([["", "All"]]));
  const cards = CHARTS.map(() => element("figure", { className: "card" }));
  const [totals, refusals] = [element("div"), element("figure", { className: "card" })];
  const start = () => new Date(Date.now() - Number(period.value) * 60_000).toISOString();
  let latest = 0;

  const listChoices = async () => {
    for (const [place, name] of DIMENSIONS.entries()) {
      const rows = await stats({
        since: start(),
        group_by: name,
        measures: "attempts,channels_max",
      });
      const seen = rows.map((it) => it[name]);
      const values = [...new Set([...seen, narrowing[place].value])].filter(Boolean).sort();
      offer(narrowing[place], [["", "All"], ...values.map((it) => [it])]);
    }
  };

  const draw = async () => {
    const [turn, by, step] = [++latest, split.value, (Number(period.value) * 60_000) / INTERVALS];
    const terms = DIMENSIONS.flatMap((name, place) =>
      narrowing[place].value ? [`${name}==${narrowing[place].value}`] : [],
    );
    const asked = { since: start(), group_by: by };
    const all = await stats({ ...asked, measures: MEASURES }, terms);
    const groups = all.filter((it) => it.attempts > 0 || it.channels_max > 0);
    const busiest = groups.toSorted((a, b) => b.attempts - a.attempts).slice(0, MAX_LINES);
    const names = groups.filter((it) => busiest.includes(it)).map((it) => text(it[by]));
    const only =
      groups.length > MAX_LINES
        ? names.flatMap((name, place) => [...(place ? ["or"] : []), ...terms, `${by}==${name}`])
        : terms;
    const every = `${step / 1000}s`;
    const rows = await stats({ ...asked, every, measures: MEASURES }, only);
    // A call that was refused went to no carrier.
    const refused = await stats(
      { since: asked.since, every, measures: "refused" },
      terms.filter((it) => !it.startsWith("carrier=")),
    );
    if (turn !== latest) return;

    // The first interval and the one that is under way are not whole, so they are left out.
    const origin = Date.parse((rows[0] ?? refused[0])?.time) || 0;
    const current = origin + Math.floor((Date.now() - origin) / step) * step;
    const times = Array.from(
      { length: INTERVALS - 1 },
      (_, place) => current - (INTERVALS - 1 - place) * step,
    );
    const known = new Map(rows.map((it) => [`${Date.parse(it.time)} ${text(it[by])}`, it]));
    const each = step < 120_000 ? `${step / 1000} s` : `${step / 60_000} min`;
    /**
     * @param {HTMLElement} card
     * @param {Chart} what
     * @param {{tone: number, rowAt: (time: number) => Row | undefined}[]} lines
     */
    const fill = (card, { title, measure, ifNone, ...style }, lines) => {
      /** @param {Row | undefined} row */
      const value = (row) => (row ? (row[measure] === null ? null : Number(row[measure])) : ifNone);
      const series = lines.map(({ tone, rowAt }) => ({
        tone,
        values: times.map(rowAt).map(value),
      }));
      const unit = element("span", { className: "quiet" }, ifNone === 0 ? `in each ${each}` : "");
      card.replaceChildren(
        element("figcaption", {}, title, unit),
        chart({ title, times, series, width: card.clientWidth - 32, ...style }),
      );
    };
    for (const [place, what] of CHARTS.entries()) {
      fill(
        cards[place],
        what,
        names.map((name, tone) => ({ tone, rowAt: (time) => known.get(`${time} ${name}`) })),
      );
    }
    fill(refusals, REFUSALS, [
      { tone: MAX_LINES, rowAt: (time) => refused.find((it) => Date.parse(it.time) === time) },
    ]);
    /** @param {Row} group */
    const key = (group) => {
      const tone = names.indexOf(text(group[by]));
      return element(
        "span",
        { className: tone < 0 ? "" : `key tone${tone}` },
        by ? text(group[by]) || "none" : "All calls",
      );
    };
    refresh(
      totals,
      table(
        [[capital(by || "period"), key], ...TOTALS],
        groups,
        "There were no calls in this period.",
      ),
    );
  };

  const controls = row(
    ...DIMENSIONS.map((name, place) => field(capital(name), narrowing[place])),
    field("A line for each", split),
    field("Over the last", period),
  );
  controls.onchange = () => attempt(draw);
  main.append(controls, totals, element("div", { className: "charts" }, ...cards, refusals));
  every(2000, draw);
  every(10_000, listChoices);
}
