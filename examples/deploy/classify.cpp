// Classifies the frames of two cameras at once, with one model that is compiled in.

#include <convoy/convoy.h>

#include <algorithm>
#include <future>
#include <iostream>
#include <string>
#include <vector>

#include "camera.h"

// From embed.cmake.
extern const unsigned char model_bytes[];
extern const std::size_t model_size;

int main() try {
  const auto predictor = convoy::Predictor::from_bytes({model_bytes, model_size});
  const auto watch = [&predictor](bool upright) {
    Camera camera;
    std::vector<float> probabilities(predictor.output_size());
    std::vector<int> votes(probabilities.size());
    for (int frame = 0; frame < 50; ++frame) {
      predictor.predict(camera.look(upright, frame), probabilities);
      ++votes[std::ranges::max_element(probabilities) - probabilities.begin()];
    }
    const auto best = std::ranges::max_element(votes) - votes.begin();
    const std::vector<std::string>& names = predictor.class_names();
    return (names.empty() ? std::to_string(best) : names[best]) + " in " +
           std::to_string(votes[best]) + " frames";
  };
  auto first = std::async(std::launch::async, watch, false);
  auto second = std::async(std::launch::async, watch, true);
  std::cout << "Camera 1: " << first.get() << "\nCamera 2: " << second.get() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
