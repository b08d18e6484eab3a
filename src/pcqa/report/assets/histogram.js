// The distribution of the chosen metric, with its thresholds.
import { createAxes, createFigure, PLOT, subsampleItems } from "./axes.js";
import { computeBins, computeTicks } from "./bins.js";
import { getScore, rows } from "./data.js";
import { createHtml, createSvg, createSwatch } from "./elements.js";
import { formatAxisTitle, formatCount, formatInteger } from "./format.js";
import { getSetting, updateFilters } from "./state.js";
import { isRejected, listThresholds } from "./verdicts.js";

const MAX_AXIS_LABELS = 6;

function describeOmissions(metric) {
  const omitted = rows.filter((row) => !Number.isFinite(getScore(row, metric)));
  const getReason = (row) =>
    row.error !== null ? "not scored" : Number.isNaN(getScore(row, metric)) ? "undefined" : "infinite";
  const parts = [...Map.groupBy(omitted, getReason)].map(
    ([reason, { length }]) => `${formatInteger(length)} ${reason}`,
  );
  return parts.length ? `Not drawn: ${parts.join(", ")}.` : "";
}

/** Return the position of `value` in units of bins, or NaN if it is outside them. */
function locateValue(value, edges, isLogarithmic) {
  const index = edges.findIndex((edge, bin) => edge <= value && value <= edges[bin + 1]);
  const transform = isLogarithmic && edges[index] > 0 ? Math.log : Number;
  const [low, high] = [edges[index], edges[index + 1]].map((edge) => transform(edge));
  return index + (transform(value) - low) / (high - low);
}

function createThresholdLine({ bound, limit }, position, index) {
  const isOnRight = position > (PLOT.left + PLOT.right) / 2;
  const label = { x: position + (isOnRight ? -4 : 4), y: 10 + 11 * index, "text-anchor": isOnRight ? "end" : "start" };
  return createSvg(
    "g",
    { class: "threshold" },
    createSvg("line", { x1: position, x2: position, y1: 0, y2: PLOT.bottom }),
    createSvg("text", label, `${bound.label} ${limit}`),
  );
}

function createBinButton(members, bin, edges, { x, y }) {
  const rejectedCount = members.filter(isRejected).length;
  const isChosen = getSetting("bin") === String(bin);
  const click = () => updateFilters({ bin: isChosen ? null : bin });
  const keydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    click();
  };
  const createSegment = (kind, from, to) =>
    createSvg("rect", { class: kind, x: x(bin), width: x(1) - x(0) - 1, y: y(to), height: y(from) - y(to) });
  return createSvg(
    "g",
    { id: `bin-${bin}`, class: "mark", role: "button", tabindex: 0, "aria-pressed": isChosen, click, keydown },
    createSvg(
      "title",
      {},
      `${edges[bin]} to ${edges[bin + 1]}: ${formatCount(members.length, "file")}, ${rejectedCount} rejected`,
    ),
    createSvg("rect", {
      class: "target",
      x: x(bin),
      width: x(1) - x(0) - 1,
      y: PLOT.top,
      height: PLOT.bottom - PLOT.top,
    }),
    createSegment("rejected", 0, rejectedCount),
    createSegment("accepted", rejectedCount, members.length),
  );
}

export function createHistogram(metric) {
  const { edges, isLogarithmic, getBin } = computeBins(metric);
  const title = `Histogram of ${metric.name}`;
  if (!edges.length)
    return createFigure("histogram", title, null, `No file has a finite value. ${describeOmissions(metric)}`);
  const bins = [...Map.groupBy(rows, getBin)].filter(([bin]) => bin >= 0).sort(([a], [b]) => a - b);
  const labels = edges.map((edge, index) => [index, String(edge)]);
  const decades = labels.filter(([index]) => Number.isInteger(Math.log10(edges[index])));
  const axes = createAxes({
    xRange: [0, edges.length - 1],
    xLabels: subsampleItems(isLogarithmic ? decades : labels, MAX_AXIS_LABELS),
    xTitle: formatAxisTitle(metric),
    yTicks: computeTicks([0, Math.max(...bins.map(([, members]) => members.length))], 4, 1),
    yTitle: "number of files",
  });
  axes.canvas.append(...bins.map(([bin, members]) => createBinButton(members, bin, edges, axes)));
  const notes = [isLogarithmic && `The axis is logarithmic${edges[0] ? "" : ", and its first bar includes 0"}.`];
  listThresholds([metric]).forEach((threshold, index) => {
    const position = locateValue(threshold.limit, edges, isLogarithmic);
    if (Number.isNaN(position)) notes.push(`The threshold ${threshold.limit} is outside the axis.`);
    else axes.canvas.append(createThresholdLine(threshold, axes.x(position), index));
  });
  const key = rows.some((row) => row.verdict === "fail") && [
    createHtml("span", {}, createSwatch("var(--bad)"), "rejected"),
    createHtml("span", {}, createSwatch("var(--neutral)"), "not rejected"),
  ];
  const caption = [...notes, describeOmissions(metric), "Select a bar to list its files."].filter(Boolean).join(" ");
  return createFigure("histogram", title, axes.canvas, key, caption);
}
