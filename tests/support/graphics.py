"""Mesa's software drivers, which need no GPU."""
import platform
from pathlib import Path

GL_LIBRARIES = ("-lEGL", "-lGL")
SOFTWARE_GL = {"LIBGL_ALWAYS_SOFTWARE": "1", "GALLIUM_DRIVER": "llvmpipe",
               "MESA_SHADER_CACHE_DISABLE": "true"}


def lavapipe() -> dict[str, str]:
    """The variables that pick lavapipe, under the validation layer, which reports on standard output."""
    folder = Path("/usr/share/vulkan/icd.d")
    driver = next(path for path in (folder / f"lvp_icd.{platform.machine()}.json", folder / "lvp_icd.json")
                  if path.exists())
    return {"VK_ICD_FILENAMES": str(driver), "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation"}
