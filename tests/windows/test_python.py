"""The Windows wheel, in conda-forge's Python for Windows."""

import subprocess
import zipfile

from machine import BUILD, HOME, MNIST, Machine, windows

ROOT = BUILD.parent
PYTHON = ROOT / "build-windows-python"
# The README's script, for one round on a few images, then Ctrl-C and a file.
SCRIPT = """
import _thread, runpy, sys, threading, types, convoy
(x, y), test = convoy.keras.datasets.mnist.load_data()
convoy.keras.datasets.mnist.load_data = lambda: ((x[:COUNT], y[:COUNT]), test)
clock, ticks = sys.modules["time"], iter([0, 0, 30])
sys.modules["time"] = types.SimpleNamespace(time=lambda: next(ticks))
made = runpy.run_path("mnist.py")
sys.modules["time"] = clock
model, x, y = made["model"], made["images"], made["labels"]
threading.Timer(0.5, _thread.interrupt_main).start()
try:
    model.fit(x, y, epochs=10**6, verbose=0)
except KeyboardInterrupt:
    model.save("\\u6a21\\u578b.keras")
    assert abs(convoy.load("\\u6a21\\u578b.keras").predict(x[:2]) - model(x[:2])).max() < 1e-5
    print("Saved")
"""


class Python(Machine):
    def run_script(self, count: int) -> str:
        site = HOME / "site-packages"
        wheels = [*ROOT.glob("build-wheel/*win_amd64.whl"), *PYTHON.glob("numpy-*.whl")]
        self.assertEqual(len(wheels), 2)
        for wheel in wheels:
            with zipfile.ZipFile(wheel) as opened:
                opened.extractall(site)
        (HOME / "mnist.py").write_text((ROOT / "docs/examples/mnist.py").read_text())
        (HOME / "run.py").write_text(SCRIPT.replace("COUNT", str(count)))
        more = {"PYTHONPATH": windows(site), "CONVOY_DATA": windows(MNIST.parent)}
        done = subprocess.run(
            ["wine", PYTHON / "python.exe", "-B", "run.py"],
            cwd=HOME,
            env={**self.variables, **more},
            stdin=subprocess.PIPE,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=600,
            check=False,
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("Saved", done.stdout)
        self.assertTrue((HOME / "模型.keras").is_file())
        return done.stdout + done.stderr

    def test_the_readmes_script_learns_on_the_cpu(self) -> None:
        printed = self.run_script(12000)
        self.assertRegex(printed, r"Loss .*, accuracy 0\.9")
        self.assertRegex(printed, "Running on the CPU .* GPU skipped: ")
