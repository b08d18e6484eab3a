// Drawing a scene without WebGL: the thumbnails, and the 3D view in a browser that lacks it.
import { BACKGROUND, FLAGGED_QUALITY } from "./colours.js";

/** Return the depth of each pixel and the index of its point, or -1. Depths below -1 are those of flagged points. */
function rasterisePoints({ preview, section, qualities, showsHiddenFaults }, frame, width, height) {
  const depths = new Float32Array(width * height).fill(Infinity);
  const indices = new Int32Array(width * height).fill(-1);
  const m = frame.matrix.elements;
  for (let index = 0; index < preview.count; index++) {
    if (section && Math.abs(preview.positions[3 * index + section.axis] - section.centre) > section.thickness / 2)
      continue;
    const [x, y, z] = preview.positions.subarray(3 * index, 3 * index + 3);
    const isInFront = showsHiddenFaults && qualities?.[index] < FLAGGED_QUALITY;
    const size = Math.max(1, Math.round(isInFront ? frame.flaggedSize : frame.pointSize));
    const depth = isInFront ? qualities[index] - 100 : Math.max(m[2] * x + m[6] * y + m[10] * z + m[14], -1);
    const left = Math.round(((1 + m[0] * x + m[4] * y + m[8] * z + m[12]) * width - size) / 2);
    const top = Math.round(((1 - m[1] * x - m[5] * y - m[9] * z - m[13]) * height - size) / 2);
    for (let row = Math.max(top, 0); row < Math.min(top + size, height); row++) {
      for (let column = Math.max(left, 0); column < Math.min(left + size, width); column++) {
        if (depth >= depths[row * width + column]) continue;
        depths[row * width + column] = depth;
        indices[row * width + column] = index;
      }
    }
  }
  return { depths, indices };
}

export function drawOnCanvas(canvas, scene, pixelRatio) {
  const { width, height } = canvas;
  const frame = scene.computeFrame(height, pixelRatio);
  const { depths, indices } = rasterisePoints(scene, frame, width, height);
  const image = new ImageData(width, height);
  const distance = Math.ceil(frame.pointSize / 2);
  const offsets = [distance, -distance, distance * width, -distance * width];
  indices.forEach((index, pixel) => {
    let occlusion = 0;
    for (const offset of offsets) {
      if (index >= 0 && depths[pixel + offset] >= -1)
        occlusion += Math.max(depths[pixel] - depths[pixel + offset], 0) / 4;
    }
    const brightness = 1 - frame.maxShading * (1 - Math.exp(-frame.shadingGain * occlusion));
    for (let channel = 0; channel < 3; channel++) {
      image.data[4 * pixel + channel] =
        index < 0 ? BACKGROUND[channel] : brightness * scene.colours[3 * index + channel];
    }
    image.data[4 * pixel + 3] = 255;
  });
  canvas.getContext("2d").putImageData(image, 0, 0);
}
