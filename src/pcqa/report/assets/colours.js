// The colour scale of maps and scores.
import { report } from "./data.js";

export const NO_VALUE = 255;
export const FLAGGED_QUALITY = 50;
export const BACKGROUND = [238, 241, 245];
export const toCssColour = (rgb) => `rgb(${rgb})`;

/** Return the RGB of a quality from 0 to 100, or of `NO_VALUE`. */
export function getQualityColour(quality) {
  if (quality === NO_VALUE) return report.noValueColour;
  const { palette } = report;
  const position = (Math.min(Math.max(quality, 0), 100) / 100) * (palette.length - 1);
  const stop = Math.min(Math.floor(position), palette.length - 2);
  return palette[stop].map((from, channel) =>
    Math.round(from + (palette[stop + 1][channel] - from) * (position - stop)),
  );
}

export const QUALITY_GRADIENT = `linear-gradient(to right, ${report.palette.map(toCssColour)})`;
