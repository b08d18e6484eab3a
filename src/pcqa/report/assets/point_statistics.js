// What the 3D view needs to know about a preview's points.
import { FLAGGED_QUALITY } from "./colours.js";

/** Return the side of a cell, and the function from a point's index to the key of its cell. */
function createGrid({ positions, extent }, cellsPerSide) {
  const side = (Math.max(...extent) || 1) / cellsPerSide;
  const getCell = (index) => Math.floor(positions[index] / side) & 1023;
  return {
    side,
    getKey: (index) => (getCell(3 * index) << 20) | (getCell(3 * index + 1) << 10) | getCell(3 * index + 2),
  };
}

/** Return the mean distance between neighbours, in steps, as if the points were spread evenly over a surface. */
export function estimatePitch(preview) {
  const { side, getKey } = createGrid(preview, Math.sqrt(preview.count) / 4);
  const occupied = new Set();
  for (let index = 0; index < preview.count; index++) occupied.add(getKey(index));
  return side * Math.sqrt(occupied.size / preview.count);
}

/** Return the index of the worst point in the cell where the map flags the most, or -1 if it flags nothing. */
export function findWorstRegion(preview, qualities) {
  const { getKey } = createGrid(preview, 24);
  const cells = new Map();
  let worst = { severity: 0, index: -1 };
  qualities.forEach((quality, index) => {
    if (quality >= FLAGGED_QUALITY) return;
    const cell = cells.get(getKey(index)) ?? { severity: 0, index };
    cells.set(getKey(index), cell);
    cell.severity += FLAGGED_QUALITY - quality;
    if (quality < qualities[cell.index]) cell.index = index;
    if (cell.severity > worst.severity) worst = cell;
  });
  return worst.index;
}

/** Return whether a point is not a far outlier. */
export const isInlier = ({ positions, extent }, index) =>
  extent.every((side, axis) => Math.abs(positions[3 * index + axis]) <= side / 2 + 1);
