"""Keras on TensorFlow, on the CPU."""

import time

import keras
import tensorflow as tf
from protocol import NETWORKS, Job, serve


def main() -> None:
    job = Job()
    tf.config.threading.set_intra_op_parallelism_threads(job.threads)
    model = keras.Sequential([keras.Input(job.images.shape[1:])])
    convolutions, hidden_units = NETWORKS[job.network]
    for conv in convolutions:
        model.add(
            keras.layers.Conv2D(
                conv.filters, conv.kernel, padding=conv.padding, activation="relu"
            )
        )
        if conv.pool:
            model.add(keras.layers.MaxPool2D())
    model.add(keras.layers.Flatten())
    for units in hidden_units:
        model.add(keras.layers.Dense(units, activation="relu"))
    model.add(keras.layers.Dense(10, activation="softmax"))
    model.compile("adam", "sparse_categorical_crossentropy", metrics=["accuracy"])

    def train(count: int) -> float:
        # The clock stops at the last batch: at times `fit` returns many seconds after it.
        times = [time.perf_counter()]
        clock = keras.callbacks.LambdaCallback(
            on_train_batch_end=lambda *_, **__: times.append(time.perf_counter())
        )
        images, labels = job.images[:count], job.labels[:count]
        model.fit(images, labels, batch_size=job.batch, verbose=0, callbacks=[clock])
        return times[-1] - times[0]

    train(2 * job.batch + len(job.labels) % job.batch)  # Tracing stays off the clock.
    serve(
        f"Keras {keras.__version__} on TensorFlow {tf.__version__}",
        lambda: train(len(job.labels)),
    )


if __name__ == "__main__":
    main()
