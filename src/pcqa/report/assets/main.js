// The page is a function of the settings: whenever they change, every part is rendered from them.
import { renderCharts } from "./charts.js";
import { QUALITY_GRADIENT } from "./colours.js";
import { metrics, rows } from "./data.js";
import { initialiseDetail, renderDetail } from "./detail.js";
import { getElement, preserveFocus } from "./elements.js";
import { renderExport } from "./export.js";
import { initialiseFilters, renderFilters } from "./filters.js";
import { listCauses, selectRows } from "./selection.js";
import { observeSettings, serialiseSettings } from "./state.js";
import { renderSummary } from "./summary.js";
import { renderTable } from "./table.js";
import { initialiseThresholds, renderThresholds } from "./thresholds.js";
import { cancelThumbnails } from "./thumbnails.js";
import { assignVerdicts } from "./verdicts.js";

let renderedSettings = null;
let selectedRows = [];

function renderOverview() {
  assignVerdicts();
  const causes = listCauses();
  selectedRows = selectRows(causes);
  renderSummary();
  renderThresholds();
  renderCharts(causes);
  renderFilters(causes);
  renderExport(selectedRows);
  cancelThumbnails();
  renderTable(selectedRows);
}

getElement("key-ramp").style.background = QUALITY_GRADIENT;
getElement("colour-key").hidden = !rows.some((row) => row.isSampled) && !metrics.some((metric) => metric.isPercent);
initialiseThresholds();
initialiseFilters();
initialiseDetail();
observeSettings(() => {
  // Opening a file leaves the overview as it is.
  if (renderedSettings !== serialiseSettings("file")) preserveFocus(renderOverview);
  renderedSettings = serialiseSettings("file");
  renderDetail(selectedRows);
});
