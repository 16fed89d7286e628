// What a Predictor allocates. This replaces malloc, as the sanitizers do, so their builds lack it.

#include <gmock/gmock.h>

#include <atomic>
#include <barrier>
#include <thread>

#include "engine/support/system.h"
#include "tests/models/every_layer.h"
#include "tests/models/serving/fixtures.h"

namespace {
std::atomic<std::size_t> allocations = 0;
}

// Below `operator new`, so that a C library's calls count too.
// NOLINTBEGIN(bugprone-reserved-identifier): glibc's own names.
extern "C" {
void* __libc_malloc(std::size_t size);
void* __libc_calloc(std::size_t count, std::size_t size);
void* __libc_realloc(void* memory, std::size_t size);
void* __libc_memalign(std::size_t alignment, std::size_t size);

#pragma GCC visibility push(default)
void* malloc(std::size_t size) noexcept {
  return ++allocations, __libc_malloc(size);
}
void* calloc(std::size_t count, std::size_t size) noexcept {
  return ++allocations, __libc_calloc(count, size);
}
void* realloc(void* memory, std::size_t size) noexcept {
  return ++allocations, __libc_realloc(memory, size);
}
void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  return ++allocations, __libc_memalign(alignment, size);
}
int posix_memalign(void** memory, std::size_t alignment, std::size_t size) noexcept {
  return (*memory = aligned_alloc(alignment, size)) == nullptr ? ENOMEM : 0;
}
#pragma GCC visibility pop
}
// NOLINTEND(bugprone-reserved-identifier)

namespace convoy::test {
namespace {

template <class Action>
std::size_t allocations_in(const Action& action) {
  const std::size_t before = allocations;
  action();
  return allocations - before;
}

Model untrained(const Architecture& architecture, const Preprocessing& preprocessing = {}) {
  return Model(architecture, {.device = "cpu", .threads = 1, .preprocessing = preprocessing});
}

void expect_no_allocation(const Model& model) {
  const Predictor predictor(model);
  std::vector<float> out(predictor.output_size());
  const Frame first(60, 80, PixelFormat::grey);
  const Frame other_size(31, 17, PixelFormat::grey);
  ASSERT_GT(allocations_in([&] { predictor.predict(first.view, out); }), 0U);
  predictor.predict(other_size.view, out);

  for (const PixelFormat format : every_format) {
    const Frame frame(60, 80, format);
    const auto alternate = [&] {
      for (int call = 0; call < 8; ++call) {
        predictor.predict(frame.view, out);
        predictor.predict(other_size.view, out);
      }
    };
    EXPECT_EQ(allocations_in(alternate), 0U) << "format " << static_cast<int>(format);
  }

  const std::size_t width = element_count(predictor.input_shape());
  const std::vector<std::uint8_t> bytes(5 * width, 200);
  const std::vector<float> floats(5 * width, 200);
  std::vector<float> rows = answer_of(predictor, bytes, 5);
  const auto smaller_batches = [&] {
    for (std::size_t count = 5; count > 0; --count) {
      const auto some = std::span(rows).first(count * out.size());
      predictor.predict(std::span(bytes).first(count * width), some);
      predictor.predict(std::span(floats).first(count * width), some);
    }
  };
  EXPECT_EQ(allocations_in(smaller_batches), 0U);
}

TEST(NoAllocation, InTheCifarNetwork) {
  expect_no_allocation(cifar_model());
}

TEST(NoAllocation, InEveryLayer) {
  expect_no_allocation(untrained(every_layer()));
}

TEST(NoAllocation, InAResidualNetworkWithABicubicCrop) {
  expect_no_allocation(
      untrained(named_network("resnet", {20, 20, 3}, 4), {.filter = ResizeFilter::bicubic,
                                                          .short_side = 24,
                                                          .mean = {0.4F, 0.5F, 0.6F},
                                                          .deviation = {0.2F, 0.3F, 0.2F}}));
}

TEST(NoAllocation, InAFlatNetwork) {
  expect_no_allocation(small_model({784}));
  expect_no_allocation(
      untrained(Architecture({784}, {Dense{.units = 3}}), {.input_scale = 0.004F}));
}

TEST(PredictorMemory, EachThreadAddsUnderAMegabyteAndGivesItBack) {
  constexpr int count = 16;
  const Predictor predictor(cifar_model());
  const Frame frame(480, 640, PixelFormat::bgra);
  answer_of(predictor, frame.view);
  const double before = heap_bytes();
  double during = 0;
  std::barrier all_have_run(count, [&]() noexcept { during = heap_bytes(); });
  {
    std::vector<std::jthread> threads(count);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        answer_of(predictor, frame.view);
        all_have_run.arrive_and_wait();
      });
    }
  }
  RecordProperty("bytes_for_each_thread", static_cast<int>((during - before) / count));
  EXPECT_THAT((during - before) / count, testing::AllOf(testing::Gt(5e4), testing::Lt(1e6)));
  EXPECT_LT(heap_bytes() - before, 1e5);
}

TEST(PredictorMemory, KeepsNoOptimizerAndFreesAllWhenItEnds) {
  const Model model = cifar_model();
  const Frame frame(48, 64, PixelFormat::bgr);
  const auto held_by = [&](ByteView bytes) {
    const double before = heap_bytes();
    const Predictor predictor = Predictor::from_bytes(bytes);
    answer_of(predictor, frame.view);
    return heap_bytes() - before;
  };
  const auto plain = model.to_bytes();
  const auto with_optimizer = model.to_bytes({.with_optimizer = true});
  held_by(plain);  // For whatever a process sets up once.
  const double before = heap_bytes();
  EXPECT_NEAR(held_by(with_optimizer), held_by(plain), 1e5);
  EXPECT_LT(heap_bytes() - before, 1e5);
}

}  // namespace
}  // namespace convoy::test
