// The chosen metric over the frames of each sequence. Nothing is averaged, and every frame is marked.
import { createAxes, createFigure, PLOT } from "./axes.js";
import { computeTicks, getExtent } from "./bins.js";
import { getResult, getScore, report, rows } from "./data.js";
import { createHtml, createSvg, createSwatch } from "./elements.js";
import { describeDirection, formatCount } from "./format.js";
import { matchesSearch } from "./selection.js";
import { updateSettings } from "./state.js";

const LINE_COLOURS = ["#2660aa", "#e8542c", "#2a9d8f", "#8e5bb5", "#c99700", "#800026", "#5aa9e6", "#555555"];
const MAX_DOTS = 400;
const MAX_GAP_IN_STEPS = 1.5;

/** Return the frames of a sequence. `isJoined` means that a line may come from the previous frame. */
function listFrames(points, metric) {
  const steps = points.slice(1).map((point, index) => point.frame - points[index].frame);
  const typicalStep = steps.toSorted((a, b) => a - b)[Math.floor((steps.length - 1) / 2)];
  const scores = points.map(({ row }) => getScore(rows[row], metric));
  return points.map(({ frame, row }, index) => ({
    frame,
    row: rows[row],
    score: scores[index],
    isJoined:
      [scores[index - 1], scores[index]].every(Number.isFinite) && steps[index - 1] <= MAX_GAP_IN_STEPS * typicalStep,
  }));
}

function createFrameMark({ frame, row, score }, metric, colour, { x, y }) {
  const attributes = { class: "mark", click: () => updateSettings({ file: row.index }, true) };
  const tooltip = createSvg("title", {}, `${row.path}: ${row.error ?? getResult(row, metric)?.text}`);
  if (Number.isFinite(score))
    return createSvg("circle", { ...attributes, cx: x(frame), cy: y(score), r: 2.5, fill: colour }, tooltip);
  // Above the axis, where the mark cannot be read as a value.
  const position = { x: x(frame), y: PLOT.top - 5, "text-anchor": "middle" };
  return createSvg(
    "text",
    { ...attributes, ...position, style: { fill: colour } },
    Number.isNaN(score) ? "✕" : getResult(row, metric).text,
    tooltip,
  );
}

function createKeyEntry({ name, frames, colour }) {
  const unscoredCount = frames.filter(({ score }) => Number.isNaN(score)).length;
  const infiniteCount = frames.filter(({ score }) => Math.abs(score) === Infinity).length;
  const notes = [
    formatCount(frames.length, "frame"),
    unscoredCount && `✕ ${unscoredCount} without a score`,
    infiniteCount && `∞ ${infiniteCount} infinite`,
  ];
  return createHtml("span", {}, createSwatch(colour), `${name} (${notes.filter(Boolean).join(", ")})`);
}

export function createFrameChart(metric) {
  const curves = Object.entries(report.curves).filter(([, points]) =>
    points.some(({ row }) => matchesSearch(rows[row])),
  );
  const lines = curves
    .slice(0, LINE_COLOURS.length)
    .map(([name, points], index) => ({ name, frames: listFrames(points, metric), colour: LINE_COLOURS[index] }));
  const allFrames = lines.flatMap(({ frames }) => frames);
  const scores = allFrames.map(({ score }) => score).filter(Number.isFinite);
  if (!scores.length) return null;
  const [first, last] = getExtent(allFrames.map(({ frame }) => frame));
  const ticks = computeTicks([first, last], last < 1e6 ? 5 : 2, Number(Number.isInteger(first)));
  const axes = createAxes({
    xRange: [first - (last - first) / 25, last + (last - first) / 25],
    xLabels: ticks.filter((tick) => first <= tick && tick <= last).map((tick) => [tick, String(tick)]),
    xTitle: "frame number",
    yTicks: computeTicks(getExtent(scores), 4),
    yTitle: metric.name,
  });
  for (const { frames, colour } of lines) {
    const commands = frames
      .filter(({ score }) => Number.isFinite(score))
      .map(({ frame, score, isJoined }) => `${isJoined ? "L" : "M"}${axes.x(frame)} ${axes.y(score)}`);
    axes.canvas.append(createSvg("path", { d: commands.join(""), fill: "none", stroke: colour, "stroke-width": 1.5 }));
    // Among many frames, only those that no line passes through need a mark.
    const marked = frames.filter(
      ({ isJoined }, index) => scores.length <= MAX_DOTS || !(isJoined || frames[index + 1]?.isJoined),
    );
    for (const frame of marked) axes.canvas.append(createFrameMark(frame, metric, colour, axes));
  }
  return createFigure(
    "frame-chart",
    `${metric.name} over frames (${describeDirection(metric)})`,
    axes.canvas,
    lines.map(createKeyEntry),
    curves.length > lines.length && `${curves.length - lines.length} more are not drawn: search by name to choose. `,
    curves.length > 1 && ["To compare rates or codecs, use ", createHtml("code", {}, "pcqa rd"), "."],
  );
}
