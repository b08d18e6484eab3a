"""The base colour of a glTF material: its factor, texture, sampler and texture coordinates."""

import math
from dataclasses import dataclass

import numpy as np

from pcqa.core.colour import convert_to_linear, round_to_uint8
from pcqa.core.errors import PcqaError
from pcqa.io.gltf_document import Document, Json
from pcqa.io.surface import CLAMP, MIRROR, REPEAT, WHITE, Sampler, decode_texture, encode_srgb

_WRAP_MODES = {10497: REPEAT, 33071: CLAMP, 33648: MIRROR}
_NEAREST_FILTER = 9728
_BLEND_CUTOFF = 0.05
"""A cloud has no transparency, so a blended surface is opaque unless it is all but invisible."""
IMAGE_EXTENSIONS = "EXT_texture_webp", "EXT_texture_avif"


@dataclass(frozen=True)
class Material:
    texture: np.ndarray
    """The base colour texture, multiplied by the base colour factor."""
    sampler: Sampler
    texture_info: Json | None
    has_colour: bool


def read_material(document: Document, index: int | None) -> Material:
    material = {} if index is None else document.get_item("materials", index)
    if parameters := material.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness"):
        factor, texture_info = parameters.get("diffuseFactor"), parameters.get("diffuseTexture")
    else:
        parameters = material.get("pbrMetallicRoughness", {})
        factor, texture_info = parameters.get("baseColorFactor"), parameters.get("baseColorTexture")
    *rgb_factor, alpha_factor = factor or (1, 1, 1, 1)
    texture, sampler = _read_texture(document, texture_info["index"]) if texture_info else (WHITE, {})
    if rgb_factor != [1, 1, 1]:
        levels = round_to_uint8(255 * encode_srgb(np.outer(rgb_factor, convert_to_linear(np.arange(256)))))
        texture = np.dstack([*(levels[channel][texture[..., channel]] for channel in range(3)), texture[..., 3]])
    cutoff = {"MASK": material.get("alphaCutoff", 0.5), "BLEND": _BLEND_CUTOFF}.get(material.get("alphaMode", ""), 0)
    wrap_u, wrap_v = (_WRAP_MODES.get(sampler.get(key, 0), REPEAT) for key in ("wrapS", "wrapT"))
    min_alpha = math.ceil(min(255 * cutoff / max(alpha_factor, 1e-9), 256))
    return Material(
        texture,
        Sampler(wrap_u, wrap_v, sampler.get("magFilter") == _NEAREST_FILTER, min_alpha),
        texture_info,
        has_colour=bool(texture_info or factor),
    )


def read_texture_coordinates(document: Document, attributes: Json, texture_info: Json) -> np.ndarray:
    """Return the transformed texture coordinates of each vertex, with v up."""
    transform = texture_info.get("extensions", {}).get("KHR_texture_transform", {})
    name = f"TEXCOORD_{transform.get('texCoord', texture_info.get('texCoord', 0))}"
    if name not in attributes:
        raise PcqaError(f"a primitive lacks {name}, which its texture uses: export it with texture coordinates")
    uv = document.read_floats(attributes[name])
    if transform:
        cosine, sine = math.cos(transform.get("rotation", 0)), math.sin(transform.get("rotation", 0))
        uv = uv * transform.get("scale", 1) @ [[cosine, -sine], [sine, cosine]] + transform.get("offset", 0)
    uv[:, 1] = 1 - uv[:, 1].astype(np.float32)  # the precision of a renderer
    return uv


def _read_texture(document: Document, index: int) -> tuple[np.ndarray, Json]:
    texture = document.get_item("textures", index)
    extensions = texture.get("extensions", {})
    sources = [item["source"] for item in (*map(extensions.get, IMAGE_EXTENSIONS), texture) if "source" in (item or ())]
    if not sources:
        raise PcqaError(f"textures[{index}] has no PNG, JPEG, WebP or AVIF image; its extensions are {[*extensions]}")
    image = document.get_item("images", sources[0])
    data = document.read_uri(image["uri"], "texture") if "uri" in image else document.read_view(image["bufferView"])
    sampler = document.get_item("samplers", texture["sampler"]) if "sampler" in texture else {}
    return decode_texture(bytes(data), f"images[{sources[0]}]"), sampler
