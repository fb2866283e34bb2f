// The parts that pages are made of. Text only ever becomes a text node, so a record cannot be markup.

/** @import {Row} from "./api.js" */
/** @typedef {Node | string} Child */

/**
 * @typedef {object} Page
 * @property {HTMLElement} main What it fills.
 * @property {(work: () => Promise<void>) => Promise<void>} attempt Does some work, and shows why if it fails.
 * @property {(ms: number, work: () => Promise<void>) => void} every Does so again and again, while it is shown.
 */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {object} properties
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, properties).append(...children);
  return made;
}

/** @param {unknown} value */
export function text(value) {
  return typeof value === "string"
    ? value
    : value === undefined || value === null
      ? ""
      : JSON.stringify(value);
}

/** @param {string} words */
export function note(words) {
  return element("p", { className: "quiet" }, words);
}

/**
 * @param {string} words
 * @param {"good" | "warn" | "bad" | ""} tone
 */
export function badge(words, tone) {
  return element("span", { className: `badge ${tone}` }, words);
}

/**
 * @param {string} name
 * @param {HTMLElement} control
 */
export function field(name, control, className = "") {
  return element("label", { className }, name, control);
}

/**
 * Gives a list these choices, each a value and its words, and keeps what was chosen.
 * @param {HTMLSelectElement} list
 * @param {string[][]} choices
 */
export function offer(list, choices) {
  const chosen = list.selectedOptions[0]?.value;
  if (
    String(choices.map(([value]) => value)) !== String(Array.from(list.options, (it) => it.value))
  ) {
    list.replaceChildren(
      ...choices.map(
        ([value, words]) => new Option(words ?? value, value, false, value === chosen),
      ),
    );
  }
  return list;
}

/** @param {string[][]} choices */
export function select(choices) {
  return offer(element("select"), choices);
}

/**
 * @param {() => void} submit
 * @param {Child[]} children
 */
export function form(submit, ...children) {
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return element("form", { onsubmit, autocomplete: "off" }, ...children);
}

/** @param {Child[]} children */
export function row(...children) {
  return element("div", { className: "row" }, ...children);
}

/** @param {string} words */
export function submitButton(words) {
  return element("button", { className: "primary" }, words);
}

/** @param {[string, Child][]} pairs */
export function pairs(pairs) {
  return element(
    "dl",
    {},
    ...pairs.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]),
  );
}

/** @typedef {[heading: string, cell: (row: Row) => Child, className?: "number" | "long"]} Column */

/**
 * @param {Column[]} columns
 * @param {Row[]} rows
 * @param {string} ifEmpty
 */
export function table(columns, rows, ifEmpty) {
  if (rows.length === 0) return note(ifEmpty);
  const head = columns.map(([heading, , className = ""]) => element("th", { className }, heading));
  const body = rows.map((row) =>
    element(
      "tr",
      {},
      ...columns.map(([, cell, className = ""]) => element("td", { className }, cell(row))),
    ),
  );
  const whole = element(
    "table",
    {},
    element("thead", {}, element("tr", {}, ...head)),
    element("tbody", {}, ...body),
  );
  return element("div", { className: "card scroll" }, whole);
}

/**
 * Shows something new in place of what was there, unless they are alike, and keeps the reader's place.
 * @param {HTMLElement} place
 * @param {HTMLElement} fresh
 */
export function refresh(place, fresh) {
  if (fresh.isEqualNode(place.firstChild)) return;
  const focused = place.contains(document.activeElement) ? document.activeElement?.id : undefined;
  const scrolled = place.firstElementChild?.scrollLeft ?? 0;
  place.replaceChildren(fresh);
  fresh.scrollLeft = scrolled;
  if (focused) document.getElementById(focused)?.focus();
}

/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS = [
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
  ["second", 1],
];

/**
 * A time, as how long ago it was or until it is. With `isExact`, the time itself comes first.
 * @param {string | null} time
 */
export function when(time, isExact = false) {
  if (!time) return "never";
  const seconds = (Date.parse(time) - Date.now()) / 1000;
  const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= 2 * size) ?? ["second", 1];
  const ago = new Intl.RelativeTimeFormat("en", { numeric: "auto" }).format(
    Math.trunc(seconds / size),
    unit,
  );
  const exact = `${time.slice(0, 10)} ${time.slice(11, 19)} UTC`;
  return element("time", { dateTime: time, title: exact }, isExact ? `${exact}, ${ago}` : ago);
}

/** @param {number} value */
export function count(value) {
  return value.toLocaleString("en");
}
