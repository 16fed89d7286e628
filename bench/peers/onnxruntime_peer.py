"""ONNX Runtime, predicting into buffers bound in advance."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnxruntime
import torch
from protocol import Job, seconds_of, serve
from pytorch_peer import build_network, export_onnx


def in_batches(
    network: Any, images: Any, size: int, threads: int
) -> Callable[[], None]:
    batch = images[:size].copy()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(
        export_onnx(network, batch), options, ["CPUExecutionProvider"]
    )
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", onnxruntime.OrtValue.ortvalue_from_numpy(batch))
    result = onnxruntime.OrtValue.ortvalue_from_shape_and_type(
        session.get_outputs()[0].shape, np.float32
    )
    binding.bind_ortvalue_output("y", result)
    session.run_with_iobinding(binding)

    def predict() -> None:
        for each in images.reshape(-1, *batch.shape):
            batch[:] = each
            session.run_with_iobinding(binding)

    return predict


def main() -> None:
    job = Job()
    images = np.ascontiguousarray(job.images.transpose(0, 3, 1, 2))
    network = torch.nn.Sequential(build_network(job), torch.nn.Softmax(1))
    real = in_batches(network, images, job.batch, job.threads)
    # What Python's calls and copies alone cost.
    empty = in_batches(torch.nn.Identity(), images, job.batch, 1)
    serve(
        f"ONNX Runtime {onnxruntime.__version__}, threads: {job.threads}",
        lambda: seconds_of(real) - seconds_of(empty),
    )


if __name__ == "__main__":
    main()
