// A frame, and the same picture as a file.

#include <convoy/data.h>
#include <convoy/pretrained.h>

#include <nlohmann/json.hpp>

#include "engine/frame_reader.h"
#include "models/classifier/preprocessing.h"
#include "tests/data/writers.h"
#include "tests/models/networks/timm_files.h"
#include "tests/models/serving/fixtures.h"
#include "tests/support/expect_error.h"

namespace convoy::test {
namespace {

std::string png_of(Frame& frame) {
  using enum PixelFormat;
  const PixelFormat format = frame.view.format;
  const int channels = format == grey ? 1 : format == rgba || format == bgra ? 4 : 3;
  Picture picture{frame.view.height, frame.view.width, channels};
  frame.for_each_pixel([&](const std::uint8_t* pixel) {
    std::string bytes(pixel, pixel + channels);
    if (format == bgr || format == bgra || format == bgrx) std::swap(bytes[0], bytes[2]);
    picture.pixels += bytes;
  });
  return png(picture);
}

// Opaque, opaque but for one pixel, any alpha, white ink, and a blank sheet.
void shape_alpha(Frame& frame, unsigned kind) {
  if (frame.step() != 4) return;
  frame.for_each_pixel([&](std::uint8_t* pixel) {
    if (kind < 2) pixel[3] = 255;
    if (kind == 3) std::for_each(pixel, pixel + 3, [](std::uint8_t& value) { value |= 240; });
    if (kind == 4) std::fill_n(pixel, 4, 0);
  });
  if (kind == 1) frame.bytes[frame.view.stride * (frame.view.height / 2) + 3] = 7;
}

TEST(Frames, BecomeTheSamplesThatFilesDo) {
  const TemporaryFolder folder;
  std::minstd_rand random(1);
  const auto draw = [&](int least, int most) {
    return least + static_cast<int>(random() % (most - least + 1));
  };
  for (int round = 0; round < 120; ++round) {
    Preprocessing how{.shape = {draw(4, 12), draw(4, 12), draw(0, 1) == 0 ? 1 : 3},
                      .filter = draw(0, 1) == 0 ? ResizeFilter::bilinear : ResizeFilter::bicubic};
    const int height = static_cast<int>(how.shape[0]);
    const int width = static_cast<int>(how.shape[1]);
    if (round % 10 == 0) {
      how.shape = {how.shape[2] * 12 * 12};
    } else if (draw(0, 1) == 0) {
      how.short_side = std::min(height, width) + draw(0, 5);
    }
    if (const int white = std::array{255, 255, 1, 16, 4095}[draw(0, 4)]; white != 255) {
      how.input_scale = 1.0F / static_cast<float>(white);
      if (draw(0, 1) == 0) how.pixel_range = white;
      if (white > 255) how.pixel_bits = 16;
    }
    const Model model(how.shape, {Flatten{}, Dense{.units = 2}},
                      {.device = "reference", .preprocessing = how});
    LoadOptions options;
    classifier::match_model(model, options);
    engine::FrameReader reader(model.preprocessing());

    for (const PixelFormat format : every_format) {
      const bool same_size = draw(0, 3) == 0;
      Frame frame(same_size ? height : draw(1, 40), same_size ? width : draw(1, 40), format,
                  random(), draw(0, 6));
      shape_alpha(frame, draw(0, 4));
      frame.view.invert = how.shape.size() == 3 && draw(0, 3) == 0;
      write_file(folder / "picture.png", png_of(frame));
      Dataset file = load_inputs({folder / "picture.png"}, options).samples;
      if (frame.view.invert) classifier::invert_images(file, model);

      const DataView sample = reader.read(frame.view);
      std::vector<float> values(sample.floats.begin(), sample.floats.end());
      values.insert(values.end(), sample.bytes.begin(), sample.bytes.end());
      ASSERT_EQ(preprocess(frame.view, model.preprocessing()), Tensor(how.shape, values));
      // A file is inverted after it is scaled, which may round otherwise.
      const float slack = frame.view.invert ? 2e-7F / model.input_scale() : 0;
      const auto as_floats = [](const auto& all) {
        return std::vector<float>(all.begin(), all.end());
      };
      ASSERT_THAT(values,
                  testing::Pointwise(testing::FloatNear(slack), std::visit(as_floats, file.inputs)))
          << "round " << round << ", format " << static_cast<int>(format);
    }
  }
}

#ifdef CONVOY_PROGRAM
void expect_the_programs_answer(const std::filesystem::path& model) {
  const TemporaryFolder folder;
  Frame frame(120, 160, PixelFormat::bgr, 1, 32);
  int place = 0;
  // Broad bands of colour, since noise alone averages to grey.
  frame.for_each_pixel([&](std::uint8_t* pixel) {
    pixel[0] = static_cast<std::uint8_t>(pixel[0] / 4 + place % 160);
    pixel[2] = static_cast<std::uint8_t>(pixel[2] / 4 + (place++ / 4000 % 2 == 0 ? 0 : 190));
  });
  write_file(folder / "frame.png", png_of(frame));
  const Predictor predictor(model);
  for (const bool invert : {false, true}) {
    std::vector<std::string> command{CONVOY_PROGRAM, "predict", model,   folder / "frame.png",
                                     "--device",     "cpu",     "--json"};
    if (invert) command.emplace_back("--invert");
    const Outcome outcome = run(command);
    ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
    const nlohmann::json ranking = nlohmann::json::parse(outcome.out).at(0).at("ranking");
    ASSERT_EQ(ranking.size(), predictor.output_size());

    frame.view.invert = invert;
    std::vector<float> answer = answer_of(predictor, frame.view);
    ImageView swapped = frame.view;
    swapped.format = PixelFormat::rgb;
    EXPECT_THAT(answer_of(predictor, swapped),
                testing::Not(testing::Pointwise(testing::FloatNear(1e-5F), answer)));
    const std::vector<std::string>& names = predictor.class_names();
    for (const nlohmann::json& entry : ranking) {
      const auto label =
          std::ranges::find(names, entry["class"].get<std::string>()) - names.begin();
      EXPECT_NEAR(answer.at(label), entry["confidence"].get<double>(), 1e-5);
    }
  }
}

TEST(Frames, GetTheProgramsAnswerFromAModelTrainedFromScratch) {
  const TemporaryFolder folder;
  for (unsigned number = 0; number < 12; ++number) {
    Frame frame(20, 24, PixelFormat::rgb, number + 1);
    frame.for_each_pixel([&](std::uint8_t* pixel) { pixel[number % 3] |= 192; });
    write_file(folder / "data" / std::array{"red", "green", "blue"}[number % 3] /
                   (std::to_string(number) + ".png"),
               png_of(frame));
  }
  const Outcome outcome = run({CONVOY_PROGRAM, "train", "--data", folder / "data", "--device",
                               "cpu", "--epochs", "2", "--save", folder / "model"});
  ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  expect_the_programs_answer(folder / "model");
}

TEST(Frames, GetTheProgramsAnswerFromAPretrainedModel) {
  const TemporaryFolder folder;
  write_file(folder / "timm/model.safetensors",
             models::encode_safetensors(random_timm_file("mobilenetv3_small", 2)));
  write_file(folder / "timm/config.json", R"({"architecture": "mobilenetv3_small_100",
      "label_names": ["tabby", "tiger"], "pretrained_cfg": {"input_size": [3, 32, 32]}})");
  const Outcome outcome = run({CONVOY_PROGRAM, "import", folder / "timm", folder / "model"});
  ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  expect_the_programs_answer(folder / "model");
}

TEST(Frames, GetTheProgramsAnswerFromAVersion1Model) {
  expect_the_programs_answer(VERSION_1_FOLDER "/model.safetensors");
}
#endif

}  // namespace
}  // namespace convoy::test
