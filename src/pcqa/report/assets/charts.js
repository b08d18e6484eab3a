// The charts above the table.
import { createFigure } from "./axes.js";
import { createBar } from "./cells.js";
import { findDiagnosingMetric, rows } from "./data.js";
import { createHtml, getElement, setChildren } from "./elements.js";
import { formatCount } from "./format.js";
import { createFrameChart } from "./frame_chart.js";
import { createHistogram } from "./histogram.js";
import { MIN_NOTABLE_LOSS } from "./selection.js";
import { getChosenMetric, getSetting, updateFilters } from "./state.js";

function createCauseChart(causes, kind, title, note) {
  const createButton = ({ key, name, count }) => {
    const isChosen = key === getSetting("cause");
    const click = () => updateFilters({ cause: isChosen ? null : key });
    const bar = createBar(name, formatCount(count, "file"), (100 * count) / rows.length);
    return createHtml("button", { id: `cause-${key}`, class: `bar ${kind}`, "aria-pressed": isChosen, click }, bar);
  };
  const buttons = causes
    .filter((cause) => cause.kind === kind)
    .sort((a, b) => b.count - a.count)
    .map(createButton);
  return buttons.length && createFigure(`${kind}-chart`, title, buttons, note, "Select a cause to list its files.");
}

export function renderCharts(causes) {
  const metric = getChosenMetric();
  if (!metric || rows.length < 2) return;
  setChildren(
    getElement("charts"),
    createHistogram(metric),
    createFrameChart(metric),
    createCauseChart(causes, "threshold", "Thresholds that files fail"),
    createCauseChart(
      causes,
      "main",
      `Main cause of a lower ${findDiagnosingMetric(metric)?.name} score`,
      `Causes that cost less than ${MIN_NOTABLE_LOSS} are not counted. `,
    ),
  );
}
