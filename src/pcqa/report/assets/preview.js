// Decoding a file's sample of points and maps, which `batch/previews.py` encodes.
import { getElement } from "./elements.js";

const COORDINATE_PLANES = 12;

async function inflateBase64(text) {
  const bytes = Uint8Array.fromBase64?.(text) ?? Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

function decodeLevel(preview, bytes, count, offset) {
  const getPlane = (index) => bytes.subarray(index * count, (index + 1) * count);
  for (let axis = 0; axis < 3; axis++) {
    const [a, b, c, d] = [0, 1, 2, 3].map((byte) => getPlane(4 * axis + byte));
    const colourDifferences = getPlane(COORDINATE_PLANES + axis);
    for (let index = 0, coordinate = 0, colour = 0; index < count; index++) {
      const zigzag = a[index] | (b[index] << 8) | (c[index] << 16) | (d[index] << 24);
      preview.positions[3 * (offset + index) + axis] = coordinate += (zigzag >>> 1) ^ -(zigzag & 1);
      if (!preview.colours) continue;
      colour = (colour + colourDifferences[index]) & 63;
      preview.colours[3 * (offset + index) + axis] = (colour << 2) | (colour >> 4);
    }
  }
  const firstMapPlane = COORDINATE_PLANES + (preview.colours ? 3 : 0);
  preview.maps.filter(Boolean).forEach((map, index) => map.qualities.set(getPlane(firstMapPlane + index), offset));
}

export const hasPreview = (row) => getElement(`preview-${row.index}`) !== null;

/** Return the row's preview, from at most `maxLevelCount` levels. `maps` has a map or null for each result. */
export async function loadPreview(row, maxLevelCount = Infinity) {
  const {
    levels: allLevels,
    limits,
    has_colour,
    ...header
  } = JSON.parse(getElement(`preview-${row.index}`).textContent);
  const levels = allLevels.slice(0, maxLevelCount);
  const count = levels.reduce((sum, [levelCount]) => sum + levelCount, 0);
  const preview = {
    ...header,
    count,
    positions: new Float32Array(3 * count),
    colours: has_colour ? new Uint8Array(3 * count) : null,
    maps: limits.map((pair) => pair && { worst: pair[0], best: pair[1], qualities: new Uint8Array(count) }),
  };
  const decoded = await Promise.all(levels.map(([, text]) => inflateBase64(text)));
  let offset = 0;
  levels.forEach(([levelCount], index) => {
    decodeLevel(preview, decoded[index], levelCount, offset);
    offset += levelCount;
  });
  return preview;
}
