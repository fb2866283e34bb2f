// The rules that hold now, each of which can be lifted, and the latest alerts.

import { get, send } from "./api.js";
import { badge, element, refresh, table, when } from "./view.js";

const ROWS_SHOWN = 100;

/** @type {import("./view.js").Column[]} */
const COLUMNS = [
  ["Rule", (it) => it.rule],
  [
    "Action",
    (it) => badge(it.action, it.action === "block" ? "bad" : it.action === "report" ? "" : "warn"),
  ],
  [
    "For",
    (it) =>
      Object.entries(it.per)
        .map((pair) => pair.join(" "))
        .join(", ") || "all calls",
  ],
  ["Why", (it) => it.reason, "long"],
  ["Began", (it) => when(it.time)],
];

/** @param {import("./view.js").Page} page */
export async function alerts({ main, attempt, every }) {
  const [blocks, recent] = [element("div"), element("div")];
  /** @param {import("./api.js").Row} block */
  const lifter = (block) => {
    const lift = () =>
      send(`v1/blocks/${block.id}`, { method: "DELETE", expected: [404] }).then(update);
    return element(
      "button",
      { id: `lift-${block.id}`, ariaLabel: `Lift ${block.rule}`, onclick: () => attempt(lift) },
      "Lift",
    );
  };
  const update = async () => {
    const [held, raised] = await Promise.all([get("v1/blocks"), get("v1/alerts")]);
    refresh(
      blocks,
      table(
        [["", lifter], ...COLUMNS, ["Ends", (it) => when(it.until)]],
        held.rows.reverse(),
        "No rule holds now.",
      ),
    );
    refresh(recent, table(COLUMNS, raised.rows.slice(0, ROWS_SHOWN), "No rule has acted."));
  };
  main.append(
    element("h2", {}, "Blocks and other holds"),
    blocks,
    element("h2", {}, "Latest alerts"),
    recent,
  );
  every(3000, update);
}
