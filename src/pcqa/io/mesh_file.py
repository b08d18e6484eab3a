"""OBJ and glTF files, read as dense clouds."""

from pcqa.core.cloud import PointCloud
from pcqa.io import gltf, gltf_document, obj
from pcqa.io.mesh import Scene, convert_scene
from pcqa.io.source import Source, open_source, wrap_decoder_errors
from pcqa.runtime.files import StrPath


def read_cloud(source: Source) -> PointCloud:
    return convert_scene(read_scene(source))


def list_external_files(path: StrPath) -> list[str]:
    """Return the paths of the files that reading `path` may open."""
    with open_source(path, on_disk=True) as source, wrap_decoder_errors(source.extension[1:].upper()):
        return (obj if source.extension == ".obj" else gltf_document).list_external_files(source)


def read_scene(source: Source) -> Scene:
    with wrap_decoder_errors(source.extension[1:].upper()):
        return (obj if source.extension == ".obj" else gltf).read_scene(source)
