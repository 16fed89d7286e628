import time

from convoy.keras import datasets, layers, models

(images, labels), _ = datasets.mnist.load_data()
images = images.reshape((-1, 28, 28, 1)).astype("float32") / 255

model = models.Sequential()
model.add(layers.Conv2D(32, (3, 3), activation="relu", input_shape=(28, 28, 1)))
model.add(layers.MaxPooling2D((2, 2)))
model.add(layers.Conv2D(64, (3, 3), activation="relu"))
model.add(layers.MaxPooling2D((2, 2)))
model.add(layers.Conv2D(64, (3, 3), activation="relu"))
model.add(layers.Flatten())
model.add(layers.Dense(64, activation="relu"))
model.add(layers.Dense(10, activation="softmax"))
model.compile("adam", loss="sparse_categorical_crossentropy", metrics=["accuracy"])

start = time.time()
while time.time() - start < 30:
    model.fit(images, labels, epochs=1, batch_size=64)
    loss, accuracy = model.evaluate(images, labels)
    print(f"Loss {loss:.4f}, accuracy {accuracy:.4f}")
