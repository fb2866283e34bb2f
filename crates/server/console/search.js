// Search by example: a box for each column, and any number of examples.

import { lines, send, tables } from "./api.js";
import {
  count,
  element,
  field,
  form,
  note,
  row,
  select,
  submitButton,
  table,
  text,
} from "./view.js";

const ROWS_SHOWN = 200;
const HINT =
  "Type a value, in which * and ? are wildcards, or begin with an operator: ~555, !=closed, >800, is (202) 555-0143, in TABLE. A value that begins like one needs = before it.";
const OPERATOR = /^([=~<>]|![=~]|(is|in|not in) )/;

/**
 * The term for what was typed in a column's box. A name that holds an operator goes by its position.
 * @param {HTMLInputElement} box
 * @param {number} place
 */
function term(box, place) {
  const [column, typed] = [
    /[=~<>*]| (is|in) /i.test(`${box.name} `) ? place + 1 : box.name,
    box.value.trim(),
  ];
  const gap = /^[a-z]/.test(typed) ? " " : "";
  return typed && (OPERATOR.test(typed) ? `${column}${gap}${typed}` : `${column}=${typed}`);
}

/** @param {import("./view.js").Page} page */
export async function search({ main, attempt }) {
  const all = (await tables()).filter((it) => !it.error);
  if (all.length === 0)
    return main.append(note("There are no tables yet. `numdip load` makes one."));
  const [chosen, letters] = [
    select(all.map((it) => [it.table])),
    select([
      ["", "Does not matter"],
      ["exact", "Matters"],
    ]),
  ];
  const [examples, results] = [element("div"), element("div", { ariaLive: "polite" })];
  const columns = () => {
    const own = /** @type {string[]} */ (all[chosen.selectedIndex].columns);
    return ["key", ...own.map((name) => (name === "key" ? "key_2" : name))];
  };
  const addExample = () => {
    const legend = element("legend", {}, examples.firstChild ? "Or like this" : "Rows like this");
    const boxes = columns().map((name) => field(name, element("input", { name })));
    return examples.appendChild(element("fieldset", { className: "card" }, legend, ...boxes));
  };
  /** @param {object} more */
  const request = (more) => {
    const terms = Array.from(examples.children, (it) =>
      Array.from(it.querySelectorAll("input"), term).filter(Boolean),
    );
    const where = terms
      .filter((it) => it.length > 0)
      .flatMap((it, place) => (place ? ["or", ...it] : it));
    const body = { where, ignore_case: !letters.value, ...more };
    return /** @type {const} */ ([`v1/scan/${encodeURIComponent(chosen.value)}`, { body }]);
  };
  const submit = async () => {
    results.replaceChildren();
    const [rows, [total]] = await Promise.all([
      lines(...request({ limit: ROWS_SHOWN })),
      lines(...request({ count: true })),
    ]);
    const shown = total.count > rows.length ? `, of which these are the first ${rows.length}` : "";
    const summary = rows.length
      ? [note(`${count(total.count)} ${total.count === 1 ? "row" : "rows"}${shown}`)]
      : [];
    results.replaceChildren(
      ...summary,
      table(
        columns().map((name) => [name, (it) => text(it[name])]),
        rows,
        "No row fits.",
      ),
    );
  };
  const download = async () => {
    const href = URL.createObjectURL(await (await send(...request({ format: "xlsx" }))).blob());
    element("a", { href, download: `${chosen.value}.xlsx` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  };
  chosen.onchange = () => {
    examples.replaceChildren();
    results.replaceChildren();
    addExample();
  };
  const buttons = row(
    submitButton("Search"),
    element(
      "button",
      { type: "button", onclick: () => addExample().querySelector("input")?.focus() },
      "Add an example",
    ),
    element("button", { type: "button", onclick: () => attempt(download) }, "Download xlsx"),
  );
  addExample();
  main.append(
    form(
      () => attempt(submit),
      row(field("Table", chosen), field("Letter case", letters)),
      examples,
      note(HINT),
      buttons,
    ),
    results,
  );
}
