// Tells slow vibrations from fast ones, in signals of 128 readings on three axes. The signals are
// written to the file that the argument names, and trained on from a memory map of it.

#include <convoy/convoy.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <fstream>
#include <iostream>

namespace {

constexpr int length = 128;
constexpr int axes = 3;

std::vector<int> record_signals(const char* path, int count) {
  std::ofstream file(path, std::ios::binary);
  std::vector<int> labels;
  for (int signal = 0; signal < count; ++signal) {
    const double speed = labels.emplace_back(signal % 2) == 0 ? 0.2 : 0.7;
    for (int time = 0; time < length; ++time) {
      for (int axis = 0; axis < axes; ++axis) {
        const auto reading = static_cast<float>(std::sin(speed * time + signal + axis));
        file.write(reinterpret_cast<const char*>(&reading), sizeof reading);
      }
    }
  }
  return labels;
}

}  // namespace

int main(int argc, char** argv) {
  using namespace convoy;
  if (argc != 2) return 2;
  const std::vector<int> labels = record_signals(argv[1], 200);

  const std::size_t values = labels.size() * length * axes;
  const int file = open(argv[1], O_RDONLY);
  void* map = mmap(nullptr, values * sizeof(float), PROT_READ, MAP_SHARED, file, 0);
  if (map == MAP_FAILED) return 1;
  close(file);
  const std::span signals(static_cast<const float*>(map), values);

  Model model(
      {1, length, axes},
      {Conv2D{.filters = 8, .kernel = {1, 9}, .activation = relu}, MaxPool2D{.size = {1, 4}},
       GlobalAveragePool2D{}, Dense{.units = 2, .activation = softmax}},
      {.input_scale = 1, .optimizer = Adam{.learning_rate = 0.02}});
  model.fit(signals, labels, {.epochs = 5});
  std::cout << model.evaluate(signals, labels).accuracy << '\n';
  munmap(map, values * sizeof(float));
}
