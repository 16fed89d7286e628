#include "engine/random.h"

#include <cmath>
#include <numeric>
#include <utility>

namespace convoy::engine {

std::array<std::uint32_t, 4> philox(std::array<std::uint32_t, 4> counter, std::uint64_t key) {
  const auto low = [](std::uint64_t value) { return static_cast<std::uint32_t>(value); };
  const auto high = [](std::uint64_t value) { return static_cast<std::uint32_t>(value >> 32); };
  std::uint32_t key_low = low(key);
  std::uint32_t key_high = high(key);
  for (int round = 0; round < 10; ++round) {
    const std::uint64_t first = std::uint64_t{0xD2511F53} * counter[0];
    const std::uint64_t second = std::uint64_t{0xCD9E8D57} * counter[2];
    counter = {high(second) ^ counter[1] ^ key_low, low(second),
               high(first) ^ counter[3] ^ key_high, low(first)};
    key_low += 0x9E3779B9;
    key_high += 0xBB67AE85;
  }
  return counter;
}

std::uint32_t RandomStream::bits(std::uint32_t element) const {
  const std::uint32_t place = static_cast<std::uint32_t>(use) << 24 | node;
  return philox({element / 4, sample, place, step}, seed)[element % 4];
}

float RandomStream::uniform(std::uint32_t element) const {
  return static_cast<float>(bits(element) >> 8) * 0x1p-24F;
}

// By rejection, so that the value's bits do not depend on a maths library.
float RandomStream::cut_normal(std::uint32_t element) const {
  for (RandomStream attempt = *this;; ++attempt.step) {
    const float value = 4 * attempt.uniform(2 * element) - 2;
    if (attempt.uniform(2 * element + 1) < std::exp(-0.5 * value * value)) return value;
  }
}

std::vector<std::uint32_t> natural_order(std::size_t count) {
  std::vector<std::uint32_t> order(count);
  std::iota(order.begin(), order.end(), 0U);
  return order;
}

std::vector<std::uint32_t> shuffled_order(std::size_t count, std::uint64_t seed,
                                          std::int64_t epoch) {
  const RandomStream stream{seed, RandomUse::order, static_cast<std::uint32_t>(epoch)};
  std::vector<std::uint32_t> order = natural_order(count);
  for (std::uint32_t place = 1; place < count; ++place) {
    std::swap(order[place], order[std::uint64_t{stream.bits(place)} * (place + 1ULL) >> 32]);
  }
  return order;
}

}  // namespace convoy::engine
