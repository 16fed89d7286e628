"""OpenVINO, predicting. The set-up is its precision: "f32" or "bf16"."""

import numpy as np
import openvino
from protocol import Job, seconds_of, serve
from pytorch_peer import build_network, export_onnx


def main() -> None:
    job = Job()
    images = np.ascontiguousarray(job.images.transpose(0, 3, 1, 2))
    batches = images.reshape(-1, job.batch, *images.shape[1:])
    core = openvino.Core()
    request = core.compile_model(
        core.read_model(export_onnx(build_network(job), batches[0])),
        "CPU",
        {"INFERENCE_NUM_THREADS": job.threads, "INFERENCE_PRECISION_HINT": job.set_up},
    ).create_infer_request()

    def predict() -> None:
        for batch in batches:
            request.infer([batch], share_inputs=True, share_outputs=True)

    request.infer([batches[0]])
    serve(
        f"OpenVINO {openvino.__version__.split('-')[0]}, {job.set_up}",
        lambda: seconds_of(predict),
    )


if __name__ == "__main__":
    main()
