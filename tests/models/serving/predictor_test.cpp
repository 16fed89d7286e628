#include <future>
#include <latch>
#include <thread>

#include "models/serving/per_thread.h"
#include "tests/models/bars.h"
#include "tests/models/every_layer.h"
#include "tests/models/serving/fixtures.h"
#include "tests/support/expect_error.h"
#include "tests/support/sandbox.h"

namespace convoy::test {
namespace {

auto near_to(const Tensor& expected) {
  return testing::Pointwise(testing::FloatNear(1e-5F),
                            std::vector(expected.begin(), expected.end()));
}

TEST(Predictor, AnswersAsItsModelDidFromAFileBytesOrTheModel) {
  const Bars data(11);
  Model model(
      every_layer(),
      {.device = "reference", .class_names = {"across", "down"}, .metadata = {{"camera", "left"}}});
  model.fit(data.samples(), {.epochs = 2, .batch_size = 4});
  const Tensor expected = model.predict(data.pixels);
  const TemporaryFolder folder;
  model.save(folder / "model");
  const Predictor predictors[] = {Predictor(folder / "model"), Predictor(model),
                                  Predictor::from_bytes(read_file(folder / "model")),
                                  Predictor::from_bytes(model.to_bytes({.with_optimizer = true}))};
  model.fit(data.samples());

  for (const Predictor& predictor : predictors) {
    EXPECT_THAT(answer_of(predictor, data.pixels, 11), near_to(expected));
    EXPECT_THAT(
        answer_of(predictor, std::vector<float>(data.pixels.begin(), data.pixels.end()), 11),
        near_to(expected));
    EXPECT_EQ(predictor.input_shape(), model.input_shape());
    EXPECT_EQ(predictor.output_shape(), model.output_shape());
    EXPECT_EQ(predictor.preprocessing(), model.preprocessing());
    EXPECT_EQ(predictor.class_names(), model.class_names());
    EXPECT_EQ(predictor.metadata(), model.metadata());
  }
}

TEST(Predictor, AClassifierGivesProbabilitiesAndAnyOtherModelItsOutputs) {
  const std::vector<float> rows{1, -20, 300, 2, 5, 250};
  const auto model_of = [](const Loss& loss, int outputs, Activation last = Activation::linear) {
    const Preprocessing features{.pixel_range = 0, .mean = {1, 0, 280}, .deviation = {1, 10, 30}};
    return Model({3}, {Dense{.units = 8, .activation = relu}, Dense{outputs, last}},
                 {.device = "reference", .loss = loss, .preprocessing = features});
  };
  // The first model, as a predictor, must give the second's outputs.
  const auto expect_answers = [&](const Model& model, const Model& expected) {
    EXPECT_THAT(answer_of(Predictor(model), rows, 2), near_to(expected.predict(rows)));
    EXPECT_THAT(answer_of(Predictor(model, {.keep_logits = true}), rows, 2),
                near_to(model.predict(rows)));
  };
  const Loss classes = SparseCategoricalCrossentropy{};
  const Loss binary = BinaryCrossentropy{};
  const Loss numbers = MeanSquaredError{};
  expect_answers(model_of(classes, 3), model_of(classes, 3, softmax));
  expect_answers(model_of(binary, 1), model_of(binary, 1, sigmoid));
  for (const Model& model :
       {model_of(classes, 3, softmax), model_of(binary, 1, sigmoid), model_of(binary, 3),
        model_of(binary, 3, sigmoid), model_of(numbers, 1), model_of(numbers, 3, softmax)}) {
    expect_answers(model, model);
  }
}

TEST(Predictor, RefusesWrongArraysAndLeavesTheOutputAlone) {
  const Predictor predictor(small_model());
  std::vector<float> out(3, -1);
  const auto refuses = [&](const auto& inputs, const std::string& cause) {
    expect_error<InvalidArgument>([&] { predictor.predict(inputs, out); }, {"predict: ", cause});
    EXPECT_THAT(out, testing::Each(-1));
  };
  refuses(std::vector<std::uint8_t>(100), "not a whole number of 6x6x3");
  refuses(std::vector<std::uint8_t>(216), "holds 3 values, but 2 samples of 6x6x3 give 6");
  refuses(std::vector<std::uint8_t>(), "0 samples");
  refuses(std::vector<float>(108, 0.5F), "expects raw pixels");
  refuses(std::vector<float>(108, NAN), "must be finite");
  refuses(Tensor({1, 3, 6, 6}), "height x width x channels");
  predictor.predict(std::vector<float>(), {});
}

TEST(Predictor, RefusesImpossibleFrames) {
  const Predictor predictor(small_model());
  Frame frame(4, 5, PixelFormat::bgra);
  const std::vector<float> before = answer_of(predictor, frame.view);
  const auto refuses = [&](const auto& change, const std::string& cause) {
    ImageView view = frame.view;
    change(view);
    expect_error<InvalidArgument>([&] { answer_of(predictor, view); }, {cause});
  };
  refuses([](ImageView& view) { view.pixels = nullptr; }, "null");
  refuses([](ImageView& view) { view.height = 0; }, "0 pixels high");
  refuses([](ImageView& view) { view.width = -5; }, "-5 wide");
  refuses([](ImageView& view) { view.width = 65536; }, "from 1 to 65535");
  refuses([](ImageView& view) { view.stride = 5; }, "has 20 bytes");
  refuses([](ImageView& view) { view.stride = -view.stride; }, "bottom-up");
  refuses([](ImageView& view) { view.format = static_cast<PixelFormat>(7); }, "no PixelFormat");
  expect_error<InvalidArgument>([&] { answer_of(predictor, frame.view, 2); }, {"holds 6 values"});
  EXPECT_EQ(answer_of(predictor, frame.view), before);

  frame.for_each_pixel([](std::uint8_t* pixel) { pixel[3] = 0; });
  refuses([](ImageView& /*view*/) {}, "rgbx or bgrx");
}

TEST(Predictor, RefusesAFrameForAModelThatTakesNoPictures) {
  const Frame frame(6, 6, PixelFormat::rgba);
  const Model heights({6, 6, 1}, {Flatten{}, Dense{.units = 2}},
                      {.device = "cpu", .preprocessing = Preprocessing{.pixel_range = 0}});
  for (const Predictor& predictor :
       {Predictor(small_model({7})), Predictor(small_model({6, 6, 4})), Predictor(heights)}) {
    expect_error<InvalidArgument>([&] { answer_of(predictor, frame.view); }, {"pass an array"});
  }
  for (const Shape& shape : {Shape{}, Shape{0, 6, 3}, Shape{-6, 6, 3}}) {
    expect_error<InvalidArgument>([&] { preprocess(frame.view, {.shape = shape}); }, {});
  }
}

TEST(Predictor, SixteenThreadsGetTheSameBitsAsOne) {
  for (const Predictor& predictor :
       {Predictor(cifar_model()), Predictor(Model(every_layer(), {.device = "reference"}))}) {
    const Frame frames[] = {{48, 64, PixelFormat::bgr}, {33, 20, PixelFormat::rgba, 2}};
    // The threads are first, so that they race for whatever is set up on first use.
    std::vector<std::vector<std::vector<float>>> answers(16);
    std::latch start(16);
    {
      std::vector<std::jthread> threads;
      threads.reserve(16);
      for (std::size_t thread = 0; thread < 16; ++thread) {
        threads.emplace_back([&, thread] {
          start.arrive_and_wait();
          for (std::size_t call = 0; call < 4; ++call) {
            answers[thread].push_back(answer_of(predictor, frames[(thread + call) % 2].view));
          }
        });
      }
    }
    const std::vector expected{answer_of(predictor, frames[0].view),
                               answer_of(predictor, frames[1].view)};
    ASSERT_NE(expected[0], expected[1]);
    for (std::size_t thread = 0; thread < 16; ++thread) {
      for (std::size_t call = 0; call < 4; ++call) {
        EXPECT_EQ(answers[thread][call], expected[(thread + call) % 2]);
      }
    }
  }
}

TEST(Predictor, ANewOneInADeadOnesPlaceHasItsOwnAnswers) {
  const Frame frame(9, 9, PixelFormat::rgb);
  std::optional<Predictor> place;
  for (std::int64_t side = 9; side > 3; --side) {
    const Model model = small_model({side, side, 3}, side);
    place.reset();
    place.emplace(model);
    const std::vector<float> answer = answer_of(*place, frame.view);
    EXPECT_EQ(answer, std::async(std::launch::async, [&] {
                        return answer_of(Predictor(model), frame.view);
                      }).get());
  }
}

TEST(Predictor, ACopyOutlivesTheOriginalAndServesAThreadsLastDestructors) {
  const Frame frame(9, 9, PixelFormat::rgb);
  std::optional<Predictor> original(small_model());
  const std::vector<float> expected = answer_of(*original, frame.view);
  const Predictor copy = *original;
  original.reset();
  EXPECT_EQ(answer_of(copy, frame.view), expected);

  std::vector<float> last;
  std::thread([&] {
    // Made before the predictor's own, so it is destroyed after.
    thread_local const std::shared_ptr<void> at_exit(
        nullptr, [&](void* /*nothing*/) { last = answer_of(copy, frame.view); });
    answer_of(copy, frame.view);
  }).join();
  EXPECT_EQ(last, expected);
}

TEST(PerThread, AValueEndsWithItsThreadOrItsOwner) {
  const auto add_to = [](models::PerThread& owner) {
    EXPECT_EQ(owner.find(), nullptr);
    const auto value = std::make_shared<int>();
    owner.add(value);
    EXPECT_EQ(owner.find(), value.get());
    return std::weak_ptr(value);
  };
  std::optional<models::PerThread> owner(std::in_place);
  const std::weak_ptr<int> own = add_to(*owner);
  std::weak_ptr<int> other;
  std::thread([&] { other = add_to(*owner); }).join();
  EXPECT_TRUE(other.expired());
  EXPECT_FALSE(own.expired());

  std::latch added(1);
  std::latch released(1);
  const std::jthread waiting([&] {
    other = add_to(*owner);
    added.count_down();
    released.wait();
  });
  added.wait();
  owner.emplace();
  EXPECT_TRUE(other.expired() && own.expired());
  EXPECT_EQ(owner->find(), nullptr);
  released.count_down();
}

TEST(Predictor, MayEndWhileItsThreadsAreEnding) {
  const Model model = small_model();
  const Frame frame(9, 9, PixelFormat::rgb);
  const std::vector<float> expected = answer_of(Predictor(model), frame.view);
  for (int round = 0; round < 40; ++round) {
    std::vector<std::jthread> threads(3);
    const Predictor predictor(model);
    // Whichever holds the last copy destroys the others' memory, or finds that they have.
    for (std::jthread& thread : threads) {
      thread =
          std::jthread([&, predictor] { EXPECT_EQ(answer_of(predictor, frame.view), expected); });
    }
  }
}

}  // namespace
}  // namespace convoy::test
