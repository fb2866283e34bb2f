// Explains how a call would be routed now. Nothing is reserved.

import { get } from "./api.js";
import {
  badge,
  count,
  element,
  field,
  form,
  pairs,
  row,
  submitButton,
  table,
  text,
} from "./view.js";

/** @import {Row} from "./api.js" */

/** @type {Record<string, "good" | "warn" | "bad">} */
const TONES = {
  passed: "good",
  route: "good",
  blocked: "bad",
  dropped: "bad",
  demoted: "warn",
  routed: "warn",
  reported: "warn",
};

/** @type {import("./view.js").Column[]} */
const STEPS = [
  ["Rule", (it) => it.rule],
  ["Carrier", (it) => it.carrier],
  ["Result", (it) => badge(it.result, TONES[it.result] ?? "")],
  ["Why", (it) => it.why, "long"],
];

/** @param {Row} decision */
function verdict({ allow, rule, reason, lrn, max_seconds, routes }) {
  /** @param {Row} it */
  const route = (it) => `${it.carrier}${it.rate ? ` at ${it.rate}` : ""}`;
  const about = allow
    ? pairs([
        ["Routes", routes.map(route).join(", then ")],
        ["LRN", text(lrn) || "none"],
        ["May last", `${count(max_seconds)} seconds`],
      ])
    : pairs([
        ["Rule", rule],
        ["Why", reason],
      ]);
  return element(
    "section",
    { className: "card" },
    element("h2", {}, allow ? badge("Allowed", "good") : badge("Refused", "bad")),
    about,
  );
}

/** @param {import("./view.js").Page} page */
export async function route({ main, attempt }) {
  const [account, caller, called] = [
    element("input"),
    element("input", { placeholder: "withheld" }),
    element("input", { required: true }),
  ];
  const results = element("div", { ariaLive: "polite" });
  const submit = async () => {
    results.replaceChildren();
    const body = {
      account: account.value.trim(),
      caller: caller.value,
      called: called.value,
      dry_run: true,
      explain: true,
    };
    const decision = await get("v1/route", { body });
    results.replaceChildren(
      verdict(decision),
      table(STEPS, decision.steps, "No rule or carrier was looked at."),
    );
  };
  main.append(
    form(
      () => attempt(submit),
      row(
        field("Account", account),
        field("Caller", caller),
        field("Called", called),
        submitButton("Explain"),
      ),
    ),
    results,
  );
  account.focus();
}
