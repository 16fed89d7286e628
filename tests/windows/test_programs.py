"""Training, files, downloads and Ctrl-C, against the Linux build."""

import json
import shutil
import signal
import socket
import struct
import threading
import zlib
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from machine import BUILD, HOME, MNIST, Machine, cache, windows

DATA = ("--data", windows(MNIST))
SHORT_RUN = ("--epochs", "1", "--limit", "256", "--test-limit", "64")

# One block of 8x8 whose coefficients are all 0, with a code for nothing else.
GREY_JPEG = bytes.fromhex(
    f"ffd8 ffdb004300{'01' * 64} ffc0000b080008000801011100"
    f"ffc400140001{'00' * 16} ffc400141001{'00' * 16} ffda0008010100003f00 3f ffd9"
)

Reply = Callable[[BaseHTTPRequestHandler, bytes], None]


def black_png() -> bytes:
    header = struct.pack(">2I5B", 8, 8, 8, 0, 0, 0, 0)
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(bytes(72)), b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


def send(request: BaseHTTPRequestHandler, content: bytes, promised: int = 0) -> None:
    request.send_response(200)
    request.send_header("Content-Length", str(promised or len(content)))
    request.end_headers()
    request.wfile.write(content)


class Mirrored(Machine):
    def serve(self, reply: Reply = send) -> None:
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                reply(self, (MNIST / self.path.rsplit("/")[-1]).read_bytes())

            def log_message(self, *_: object) -> None:
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        self.variables["CONVOY_OFFLINE"] = "0"
        self.variables["CONVOY_MIRROR"] = f"http://127.0.0.1:{server.server_port}"


class FirstRun(Mirrored):
    def test_it_downloads_and_reaches_98_percent_and_linux_opens_the_model(
        self,
    ) -> None:
        self.serve()
        run = self.train("--epochs", "2", "--save", "модель 模型.safetensors")
        accuracy = run["epochs"][-1]["test_accuracy"]
        print(f"\n{accuracy:.2%} with {run['kernels']}")
        self.assertGreaterEqual(accuracy, 0.98)
        self.assertIn("fused kernels", run["kernels"])
        self.assertEqual(len(list((cache() / "mnist").iterdir())), 4)
        words = (
            "модель 模型.safetensors",
            "--data",
            str(MNIST),
            "--json",
            "scores.json",
        )
        self.on_linux("convoy", "evaluate", *words)
        scores = json.loads((HOME / "scores.json").read_bytes())
        self.assertAlmostEqual(scores["accuracy"], accuracy, delta=2e-4)


class Speed(Machine):
    def test_it_has_70_percent_of_the_speed_on_linux(self) -> None:
        words = ("--device", "cpu", "--epochs", "3")
        runs = (self.train(*DATA, *words), self.train_on_linux(*words))
        wine, linux = (min(epoch["seconds"] for epoch in run["epochs"]) for run in runs)
        print(
            f"\nThe best epoch: {wine:.2f} s under Wine, {linux:.2f} s on Linux: {linux / wine:.0%}"
        )
        self.assertGreaterEqual(linux / wine, 0.7)


class Downloads(Mirrored):
    def expect_failure(self, cause: str) -> None:
        self.assertIn(cause, self.call("convoy", "fetch", "mnist", status=2))
        self.assertEqual(list((cache() / "mnist").iterdir()), [])

    def test_a_bad_mirror_is_explained_and_leaves_nothing(self) -> None:
        self.serve(lambda request, _: request.send_error(404))
        self.expect_failure("HTTP status 404")
        self.serve(
            lambda request, content: send(request, content[:20000], len(content))
        )
        self.expect_failure("cut off after")
        self.serve(lambda request, _: send(request, b"abc"))
        self.expect_failure("wrong bytes (SHA-256 ba7816bf8f01cfea")
        with socket.socket() as deaf:
            deaf.bind(("127.0.0.1", 0))
            self.variables["CONVOY_MIRROR"] = (
                f"http://127.0.0.1:{deaf.getsockname()[1]}"
            )
            self.expect_failure("refused the connection")

    def test_two_programs_share_one_download_through_a_redirection(self) -> None:
        served = []

        def redirect(request: BaseHTTPRequestHandler, content: bytes) -> None:
            if request.path.startswith("/moved/"):
                served.append(request.path)
                return send(request, content)
            request.send_response(302)
            request.send_header("Location", "/moved" + request.path)
            request.send_header("Content-Length", "0")
            request.send_header("Connection", "close")
            return request.end_headers()

        self.serve(redirect)
        self.variables["XDG_CACHE_HOME"] = windows(HOME)
        for process in [self.start("convoy", "fetch", "mnist") for _ in range(2)]:
            self.finish(process)
        self.assertEqual(len(served), 4)

    def test_ctrl_c_ends_a_stalled_download(self) -> None:
        begun, done = threading.Event(), threading.Event()

        def stall(request: BaseHTTPRequestHandler, content: bytes) -> None:
            send(request, content[:20000], len(content))
            begun.set()
            done.wait(60)

        self.serve(stall)
        self.addCleanup(done.set)
        process = self.start("convoy", "fetch", "mnist")
        self.assertTrue(begun.wait(60))
        process.send_signal(signal.SIGINT)
        self.finish(process, 130)
        self.assertEqual(list((cache() / "mnist").iterdir()), [])


class Training(Machine):
    def test_every_cpu_path_agrees_with_the_reference_on_linux(self) -> None:
        expected = self.train_on_linux("--device", "reference", *SHORT_RUN)["epochs"][0]
        plugin = ("--backend-library", windows(BUILD / "tests/libplain_backend.dll"))
        self.assertIn(
            "plain", self.call("mnist_train", *plugin, "--device", "none", status=2)
        )
        for simd, words in (
            ("", ("--threads", "3")),
            ("", ("--cpu-kernels", "onednn", "--threads", "2")),
            ("", ("--device", "reference")),
            ("avx2", ()),
            ("ssse3", ()),
            ("baseline", ()),
        ):
            with self.subTest(simd=simd, words=words):
                self.variables["CONVOY_SIMD"] = simd
                epoch = self.train(*DATA, *SHORT_RUN, *words)["epochs"][0]
                self.assertAlmostEqual(epoch["loss"], expected["loss"], 3)
                self.assertAlmostEqual(epoch["test_loss"], expected["test_loss"], 3)

    def test_ctrl_c_leaves_a_checkpoint_that_resumes(self) -> None:
        words = (
            *DATA,
            "--limit",
            "2000",
            "--test-limit",
            "64",
            "--checkpoint",
            "точка.safetensors",
        )
        process = self.start("mnist_train", *words, "--epochs", "10000")
        assert process.stdout is not None
        while "poch" not in (line := process.stdout.readline()):
            self.assertNotEqual(line, "")
        process.send_signal(signal.SIGINT)
        self.finish(process, 130)
        self.assertGreater(self.train(*words, "--seconds", "0.2")["first_step"], 0)
        self.assertEqual(list(HOME.glob(".*")), [])

    def test_a_file_that_cannot_be_saved_is_refused_before_training(self) -> None:
        (HOME / "kept").write_text("kept")
        (HOME / "kept").chmod(0o444)
        for path in ("kept", "absent\\model", ".", "NUL", "what?"):
            with self.subTest(path=path):
                output = self.call(
                    "mnist_train", *DATA, *SHORT_RUN, "--save", path, status=2
                )
                self.assertIn(f"'{path}' cannot be written", output)
        self.assertEqual((HOME / "kept").read_text(), "kept")

    def test_data_and_outputs_on_a_network_share(self) -> None:
        share = self.share(HOME)
        shutil.copytree(MNIST, HOME / "sets/mnist")
        for name, content in (("a/deep/%d.png", black_png()), ("b/%d.jpg", GREY_JPEG)):
            for split in ("set/train", "set/test"):
                (HOME / split / name).parent.mkdir(parents=True)
                for number in range(10):
                    (HOME / split / (name % number)).write_bytes(content)
        for data in (r"sets", r"sets\mnist\train-images-idx3-ubyte.gz"):
            self.call("mnist_train", "--data", f"{share}\\{data}", *SHORT_RUN)
        words = ("--data", share + r"\set", "--image-size", "28x28", "--epochs", "1")
        outputs = ("--save", share + r"\model", "--json", share + r"\run.json")
        self.assertNotIn(
            "skipped", self.call("convoy", "train", *words, *outputs, "--device", "cpu")
        )
        self.assertIn("epochs", json.loads((HOME / "run.json").read_bytes()))
        said = self.call("convoy", "predict", "model", r"set\test\b\*.jpg")
        self.assertEqual(said.count(".jpg: "), 10, said)

    def test_a_longer_draft_left_by_a_killed_run_is_not_part_of_the_file(self) -> None:
        (HOME / ".model.saving").write_bytes(bytes(5_000_000))
        self.call("mnist_train", *DATA, *SHORT_RUN, "--save", "model")
        self.assertLess((HOME / "model").stat().st_size, 2_000_000)
        self.on_linux("convoy", "evaluate", "model", "--data", str(MNIST))

    def test_several_processes_are_said_to_be_off(self) -> None:
        process = self.start("mnist_train", *DATA, "--distributed")
        self.assertIn("not built for Windows", self.finish(process, 1, 2))

    def test_images_with_names_in_any_script(self) -> None:
        for name, content in (("кот/%d.png", black_png()), ("犬/é%d.jpg", GREY_JPEG)):
            for split in ("set/train", "set/test"):
                (HOME / split / name).parent.mkdir(parents=True)
                for number in range(10):
                    (HOME / split / (name % number)).write_bytes(content)
        words = (
            "--data",
            "set",
            "--image-size",
            "28x28",
            "--epochs",
            "30",
            "--save",
            "model",
        )
        self.call("convoy", "train", *words, "--report", "отчёт.html")
        self.assertIn("犬", (HOME / "отчёт.html").read_text(encoding="utf-8"))
        for file, name in (("set/test/кот/0.png", "кот"), ("set/test/犬/é0.jpg", "犬")):
            shutil.copy(HOME / file, HOME / "图")
            self.assertIn(name, self.call("convoy", "predict", "model", "图"))
            # Both libraries report this by a long jump.
            (HOME / "图").write_bytes((HOME / file).read_bytes()[:45])
            self.assertIn(
                "is a broken", self.call("convoy", "predict", "model", "图", status=2)
            )
