// Requests to the server, with the token that the operator gave. The token lasts as long as the tab.

/** @typedef {Record<string, any>} Row */

const TOKEN = "numdip-token";

/** @type {Promise<boolean> | undefined} */
let asking;

/**
 * Asks for a token, once however many requests need it. Says whether one was given.
 * @param {string} why
 */
function askForToken(why) {
  const dialog = /** @type {HTMLDialogElement} */ (document.querySelector("dialog"));
  const input = /** @type {HTMLInputElement} */ (dialog.querySelector("input"));
  asking ??= new Promise((resolve) => {
    dialog.querySelector("p")?.replaceChildren(why);
    dialog.oncancel = () => input.form?.reset();
    dialog.onclose = () => {
      const token = input.value.trim();
      if (token) sessionStorage.setItem(TOKEN, token);
      input.value = "";
      asking = undefined;
      resolve(token !== "");
    };
    dialog.showModal();
  });
  return asking;
}

/**
 * Sends a request. Any status but success, and those that are `expected`, throws the server's reason.
 * @param {string} path
 * @param {{method?: string, body?: object, expected?: number[]}} [options]
 * @returns {Promise<Response>}
 */
export async function send(path, options = {}) {
  const { body, method = body ? "POST" : "GET", expected = [] } = options;
  const token = sessionStorage.getItem(TOKEN);
  // A header holds bytes, and a token may be any text.
  const bytes = String.fromCharCode(...new TextEncoder().encode(token ?? ""));
  const headers = token ? { authorization: `Bearer ${bytes}` } : undefined;
  const reply = await fetch(path, {
    method,
    headers,
    body: JSON.stringify(body),
    cache: "no-store",
  }).catch(() => {
    throw new Error("The server does not answer.");
  });
  if (reply.ok || expected.includes(reply.status)) return reply;
  const { error } = await reply.json().catch(() => ({ error: reply.statusText }));
  if (reply.status === 401 || (reply.status === 403 && token)) {
    const refused =
      reply.status === 401 ? "That token was not accepted." : "This needs a token that may write.";
    const isNewer = sessionStorage.getItem(TOKEN) !== token;
    if (isNewer || (await askForToken(token ? refused : "It is kept until this tab is closed."))) {
      return send(path, options);
    }
  }
  throw new Error(error);
}

/** @type {{rawJSON?: (text: string) => unknown}} */
const json = /** @type {any} */ (JSON);

/**
 * Parses JSON. A number that JavaScript would change, such as a long id or 0.10, keeps its own text.
 * @param {string} text
 * @returns {any}
 */
export function parse(text) {
  /** @type {(key: string, value: unknown, context?: {source?: string}) => unknown} */
  const exact = (_, value, context) =>
    typeof value === "number" && context?.source && String(value) !== context.source
      ? (json.rawJSON?.(context.source) ?? context.source)
      : value;
  return JSON.parse(text, exact);
}

/**
 * A reply that is the server's own JSON.
 * @param {string} path
 * @param {Parameters<typeof send>[1]} [options]
 * @returns {Promise<Row>}
 */
export async function get(path, options) {
  return (await send(path, options)).json();
}

/**
 * A reply that is users' records, one on each line.
 * @param {string} path
 * @param {Parameters<typeof send>[1]} [options]
 * @returns {Promise<Row[]>}
 */
export async function lines(path, options) {
  const text = await (await send(path, options)).text();
  return text.split("\n").filter(Boolean).map(parse);
}

/** @returns {Promise<Row[]>} */
export async function tables() {
  return (await get("v1/tables")).tables;
}
