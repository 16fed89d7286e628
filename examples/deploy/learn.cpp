// Learns from a stream of frames. Each run goes on exactly where the last one stopped.

#include <convoy/convoy.h>

#include <filesystem>
#include <iostream>
#include <vector>

#include "camera.h"

int main(int argc, char** argv) try {
  using namespace convoy;
  if (argc != 3) throw InvalidArgument("usage: learn STATE_FILE MODEL_FILE");
  const ModelOptions options{.device = "cpu", .threads = 1, .class_names = {"lying", "upright"}};
  Model model = std::filesystem::exists(argv[1])
                    ? Model::load(argv[1], options)
                    : Model({16, 16, 3},
                            {Conv2D{.filters = 8, .kernel = 3, .activation = relu}, MaxPool2D{},
                             Flatten{}, Dense{.units = 2, .activation = softmax}},
                            options);

  Camera camera;
  const std::vector<int> labels{0, 1};
  for (int batch = 0; batch < 200; ++batch) {
    std::vector<float> samples;
    for (const int label : labels) {
      const Tensor sample =
          preprocess(camera.look(label == 1, model.step()), model.preprocessing());
      samples.insert(samples.end(), sample.begin(), sample.end());
    }
    model.train_on_batch(samples, labels);
  }
  model.save(argv[1], {.with_optimizer = true});
  model.save(argv[2]);  // A third of the size, for programs that only predict.
  std::cout << "Step " << model.step() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
