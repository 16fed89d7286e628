"""Programs that link the zip's DLL, with nothing but the zip's header and import library."""

import subprocess
from pathlib import Path

from machine import HOME, Machine, programs

HERE = Path(__file__).resolve().parent


class Library(Machine):
    def build(self, *command: str | Path) -> None:
        """Builds host.exe among the zip's files."""
        subprocess.run(command, cwd=programs(), check=True)
        self.addCleanup((programs() / "host.exe").unlink)

    def test_the_c_example_trains_and_predicts(self) -> None:
        source = HERE.parents[1] / "examples/deploy/bars.c"
        compiler = ("x86_64-w64-mingw32-gcc-posix", "-Iinclude", "-ohost.exe")
        self.build(*compiler, source, "lib/convoy_c.lib")
        self.assertIn("The bar is upright", self.call("host"))

    def test_a_host_of_microsofts_abi_has_any_path_and_its_own_threads(self) -> None:
        compiler = ("clang", "--target=x86_64-pc-windows-msvc", "-fuse-ld=lld")
        options = ("-ffreestanding", "-nostdlib", "-Wl,/entry:start,/subsystem:console")
        system = "/usr/x86_64-w64-mingw32/lib/libkernel32.a"
        inputs = (HERE / "bare_host.c", "lib/convoy_c.lib", system)
        self.build(*compiler, *options, "-Iinclude", "-ohost.exe", *inputs)
        self.call("host")
        self.assertTrue((HOME / "модель 模型.safetensors").is_file())
