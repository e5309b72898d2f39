"""Mesa's software drivers, which need no GPU."""
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .processes import started

GL_LIBRARIES = ("-lEGL", "-lGL")
SOFTWARE_GL = {"LIBGL_ALWAYS_SOFTWARE": "1", "GALLIUM_DRIVER": "llvmpipe",
               "MESA_SHADER_CACHE_DISABLE": "true"}


def lavapipe() -> dict[str, str]:
    """The variables that pick lavapipe, under the validation layer, which reports on standard output."""
    folder = Path("/usr/share/vulkan/icd.d")
    driver = next(path for path in (folder / f"lvp_icd.{platform.machine()}.json", folder / "lvp_icd.json")
                  if path.exists())
    return {"VK_ICD_FILENAMES": str(driver), "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation"}


@contextmanager
def x_server() -> Iterator[str]:
    """Runs an Xvfb on a free display, and gives the value for DISPLAY."""
    reader, writer = os.pipe()
    with started(["Xvfb", "-displayfd", writer, "-nolisten", "tcp", "-noreset", "-screen", "0", "64x64x24"],
                 pass_fds=[writer]) as server, open(reader) as announcement:
        os.close(writer)
        yield f":{int(announcement.readline())}"
        server.terminate()
        server.wait()
