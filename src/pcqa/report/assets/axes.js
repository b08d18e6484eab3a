// The frame that the histogram and the curves share.
import { createHtml, createSvg } from "./elements.js";
import { formatNumber } from "./format.js";

export const PLOT = { width: 400, height: 190, left: 58, right: 382, top: 18, bottom: 150 };

/** Return an SVG `canvas` with titled axes, and the functions `x` and `y` from values to its coordinates. */
export function createAxes({ xRange: [xLow, xHigh], xLabels, xTitle, yTicks, yTitle }) {
  const x = (value) => PLOT.left + ((value - xLow) / (xHigh - xLow)) * (PLOT.right - PLOT.left);
  const y = (value) => PLOT.bottom - ((value - yTicks[0]) / (yTicks.at(-1) - yTicks[0])) * (PLOT.bottom - PLOT.top);
  const title = { class: "axis-title", "text-anchor": "middle" };
  const canvas = createSvg(
    "svg",
    { viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, role: "group", "aria-label": `${yTitle} by ${xTitle}` },
    yTicks.map((tick) => [
      createSvg("line", { class: "grid", x1: PLOT.left, x2: PLOT.right, y1: y(tick), y2: y(tick) }),
      createSvg("text", { x: PLOT.left - 6, y: y(tick) + 4, "text-anchor": "end" }, formatNumber(tick)),
    ]),
    xLabels.map(([value, text]) =>
      createSvg("text", { x: x(value), y: PLOT.bottom + 15, "text-anchor": "middle" }, text),
    ),
    createSvg("text", { ...title, x: PLOT.width / 2, y: PLOT.height - 5 }, xTitle),
    createSvg("text", { ...title, transform: `translate(10 ${(PLOT.top + PLOT.bottom) / 2}) rotate(-90)` }, yTitle),
  );
  return { canvas, x, y };
}

export const subsampleItems = (items, maxCount) =>
  items.filter((_, index) => index % Math.ceil(items.length / maxCount) === 0);

export const createFigure = (id, title, content, ...caption) =>
  createHtml("figure", { id }, createHtml("h3", {}, title), content, createHtml("figcaption", {}, caption));
