// A line chart over time, drawn at the width that it has.

const HEIGHT = 150;
const MARGIN = { top: 10, right: 8, bottom: 20, left: 46 };

/** @typedef {{tone: number, values: (number | null)[]}} Series A value for each interval; null where there is none. */

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/**
 * Round values that span all of `values`, and zero.
 * @param {number[]} values
 * @param {number} leastStep
 */
function ticks(values, leastStep) {
  const [least, most] = [Math.min(0, ...values), Math.max(leastStep, ...values)];
  const rough = Math.max((most - least) / 4, leastStep);
  const step =
    [1, 2, 5, 10].map((it) => it * 10 ** Math.floor(Math.log10(rough))).find((it) => it >= rough) ??
    rough;
  const [first, last] = [Math.floor(least / step), Math.ceil(most / step)];
  return Array.from({ length: last - first + 1 }, (_, place) => (first + place) * step);
}

/**
 * @param {{title: string, width: number, times: number[], series: Series[], leastStep: number, format: (value: number) => string}} chart
 */
export function chart({ title, width, times, series, leastStep, format }) {
  const levels = ticks(
    series.flatMap((it) => it.values.filter((value) => value !== null)),
    leastStep,
  );
  const [low, high, last] = [levels[0], levels[levels.length - 1], times.length - 1];
  /** @param {number} place */
  const x = (place) => MARGIN.left + ((width - MARGIN.left - MARGIN.right) * place) / last;
  /** @param {number} value */
  const y = (value) =>
    MARGIN.top + ((HEIGHT - MARGIN.top - MARGIN.bottom) * (high - value)) / (high - low);
  const grid = levels.flatMap((level) => [
    shape("line", { x1: x(0), x2: x(last), y1: y(level), y2: y(level) }),
    shape("text", { x: MARGIN.left - 6, y: y(level) + 4, "text-anchor": "end" }, format(level)),
  ]);
  const span = times[last] - times[0];
  /** @type {Intl.DateTimeFormatOptions} */
  const clock = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
  if (span < 600_000) clock.second = "2-digit";
  if (span > 43_200_000) clock.weekday = "short";
  const labels = ["start", "middle", "end"].map((anchor, step) => {
    const place = Math.round((last * step) / 2);
    return shape(
      "text",
      { x: x(place), y: HEIGHT - 4, "text-anchor": anchor },
      new Date(times[place]).toLocaleString("en", clock),
    );
  });
  const lines = series.map(({ tone, values }) => {
    /** @type {(value: number | null, place: number) => string} */
    const step = (value, place) => {
      if (value === null) return "";
      const point = `${x(place).toFixed(1)} ${y(value).toFixed(1)}`;
      // A line of no length shows a lone value as a dot.
      return (values[place - 1] ?? null) === null ? `M${point}h0` : `L${point}`;
    };
    return shape("path", { class: `series tone${tone}`, d: values.map(step).join("") });
  });
  return shape(
    "svg",
    { viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": title },
    ...grid,
    ...labels,
    ...lines,
  );
}
