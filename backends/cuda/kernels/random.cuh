#pragma once

// The random layers. docs/backends.md says which draw decides what.

#include "backends/cuda/kernels/windows.cuh"

namespace convoy::cuda {

struct FourDraws {
  uint32_t word[4];
};

/// Philox4x32-10: draws `4 * group` and on, for a row of the batch.
CONVOY_DEVICE FourDraws draw(Draws draws, uint32_t row, uint32_t group) {
  FourDraws state{{group, draws.step->first_place + row, draws.stream, draws.step->number}};
  auto key_low = static_cast<uint32_t>(draws.seed);
  auto key_high = static_cast<uint32_t>(draws.seed >> 32);
  for (int round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{0xD2511F53} * state.word[0];
    const uint64_t second = uint64_t{0xCD9E8D57} * state.word[2];
    state = {{static_cast<uint32_t>(second >> 32) ^ state.word[1] ^ key_low,
              static_cast<uint32_t>(second),
              static_cast<uint32_t>(first >> 32) ^ state.word[3] ^ key_high,
              static_cast<uint32_t>(first)}};
    key_low += 0x9E3779B9;
    key_high += 0xBB67AE85;
  }
  return state;
}

CONVOY_KERNEL drop_values(DropValues a) {
  if (grid_thread() >= a.count) return;
  const Division place = divide(grid_thread(), a.sample_threads);
  const FourDraws draws = draw(a.draws, place.quotient, a.whole_samples != 0 ? 0 : place.remainder);
#pragma unroll
  for (uint32_t word = 0; word < 4; ++word) {
    const uint32_t element = place.remainder * 4 + word;
    if (element >= a.sample_size) continue;
    const uint32_t index = place.quotient * a.sample_size + element;
    const uint32_t bits = a.whole_samples != 0 ? draws.word[0] : draws.word[word];
    const bool stays = static_cast<float>(bits >> 8) / (1 << 24) >= a.rate;
    a.output[index] = stays ? a.input[index] * a.scale : 0.0F;
  }
}

/// Where an output's row or column comes from: the size or more, if from nowhere.
CONVOY_DEVICE uint32_t moved_from(uint32_t place, MoveAxis axis, uint32_t reflects,
                                  uint32_t shift_draw, uint32_t flip_draw) {
  const uint32_t size = axis.size.value;
  if (axis.flips != 0 && flip_draw >> 31 != 0) return size - 1 - place;
  const auto drawn = static_cast<uint32_t>(uint64_t{shift_draw} * (2 * axis.most_shift + 1) >> 32);
  const uint32_t source = place + axis.most_shift - drawn;
  if (reflects == 0) return source;
  // Mirror images alternate, and -1 mirrors 0.
  const Division copy = divide(source >> 31 != 0 ? ~source : source, axis.size);
  return copy.quotient % 2 == 0 ? copy.remainder : size - 1 - copy.remainder;
}

CONVOY_KERNEL move_images(MoveImages a) {
  if (grid_thread() >= a.count) return;
  const Division channel = divide(grid_thread(), a.channels);
  const Pixel at = pixel_at(channel.quotient, a.rows.size, a.columns.size);
  const FourDraws draws = draw(a.draws, at.sample, 0);
  const uint32_t row = moved_from(at.row, a.rows, a.reflects, draws.word[0], draws.word[1]);
  const uint32_t column =
      moved_from(at.column, a.columns, a.reflects, draws.word[1], draws.word[0]);
  const uint32_t pixel = (at.sample * a.rows.size.value + row) * a.columns.size.value + column;
  const bool inside = row < a.rows.size.value && column < a.columns.size.value;
  a.output[grid_thread()] = inside ? a.input[pixel * a.channels.value + channel.remainder] : 0.0F;
}

}  // namespace convoy::cuda
