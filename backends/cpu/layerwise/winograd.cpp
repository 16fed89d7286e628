// A 3x3 convolution by Winograd's algorithm: at each point of a transformed tile, the convolution
// and its kernel's gradient are each one GEMM over a band of tiles. The input's gradient is a
// convolution too, with the kernel flipped.
//
// A transformed kernel is up to four times as large, so a large one is never stored: each block of
// it is transformed in the cache as it is needed.

#include <fmt/format.h>

#include "backends/cpu/layerwise/linear.h"
#include "backends/cpu/processor.h"

namespace convoy::cpu::layerwise {
namespace {

constexpr std::size_t kernel_taps = 9;

// An odd number of cache lines spreads the points over the cache's sets.
std::size_t point_stride(std::size_t floats) {
  return (divide_up(floats, widest_vector) | 1) * widest_vector;
}

// The points of a matrix, with its columns in blocks so that each GEMM reads one run of memory.
struct PointBlocks {
  std::size_t stride() const { return point_stride(rows * width); }
  std::size_t block_size() const { return points * stride(); }
  Points at(std::size_t block, std::size_t row = 0) const {
    return {values + block * block_size() + row * width, stride(), width};
  }

  std::size_t points, rows, width;
  float* values = nullptr;
};

PointBlocks take_blocks(Context& context, PointBlocks shape, std::size_t blocks) {
  shape.values = context.scratch.take(blocks * shape.block_size());
  return shape;
}

// One convolution: the layer's own, or the one that gives its input's gradient.
class Direction {
 public:
  Direction(const engine::Window& source, const WinogradKernels& tiling)
      : kernels_(tiling),
        channels_(source.input_channels),
        filters_(source.output_channels),
        columns_(source.columns.output),
        panels_(kernels().panels(filters_)),
        tiles_(tiled(source, 2)) {
    const std::size_t tile_floats = kernels_.points * (channels_ + panel_width());
    // With fewer tiles, transforming or fetching the kernel would cost as much as the GEMMs.
    const std::size_t least_tiles = keeps_points() ? 12 : 48;
    const std::size_t tiles = std::max(2 * band_floats() / tile_floats, least_tiles);
    bands = {static_cast<std::size_t>(source.rows.output), kernels_.outputs,
             divide_up(tiles, tiles_.columns.output)};
  }

  // The window that steps from tile to tile, and reaches `border` pixels past each.
  engine::Window tiled(engine::Window window, int border) const {
    for (engine::WindowAxis* axis : {&window.rows, &window.columns}) {
      axis->stride = static_cast<int>(kernels_.outputs);
      axis->window = axis->stride + border;
      axis->output = static_cast<int>(divide_up(axis->output, kernels_.outputs));
    }
    return window;
  }

  std::size_t panel_count() const { return panels_.count; }

  // `tap(index)` gives that tap's matrix of channels by filters.
  template <class Tap>
  void pack(const Team& team, const Tap& tap, const float* scales, Buffer<float>& packed) const {
    packed.reserve(kernel_taps * tap_size() +
                   (keeps_points() ? blocks() * panels_.count * kernel_shape().block_size() : 0));
    const std::size_t parts = team.parts_for(8 * kernel_taps * tap_size());
    team.run(parts, [&](Context& /*context*/, Part part) {
      for (std::size_t index = 0; index < kernel_taps; ++index) {
        kernels().gemm.pack(tap(index), channels_, filters_, scales, part,
                            packed.data() + index * tap_size());
      }
    });
    if (!keeps_points()) return;
    team.run(parts, [&](Context& /*context*/, Part part) {
      const Range own = part.of({0, panels_.count * blocks()});
      for (std::size_t index = own.begin; index < own.end; ++index) {
        const std::size_t panel = index / blocks();
        transform_kernel(packed.data(), panel, index % blocks(),
                         kept_points(packed.data(), panel, index % blocks()));
      }
    });
  }

  // `output` has the band's first row, and the first filter's bias.
  Range convolve(Context& context, const SlidingReader& input, Rows band, Part part, float* packed,
                 const TileOutput& output) const {
    const Range steps = bands.steps_of(band);
    const std::size_t tiles = steps.size() * tiles_.columns.output;
    const PointBlocks inputs = transform_inputs(context, input, steps, {0, channels_});
    const Points sums = take_blocks(context, {kernels_.points, tiles, panel_width()}, 1).at(0);
    const Points fresh = keeps_points() ? Points{} : take_blocks(context, kernel_shape(), 1).at(0);
    const Range own = part.of({0, panels_.count});
    const std::size_t piece = piece_of_upcoming(context, panels_.count * blocks());
    for (std::size_t panel = own.begin; panel < own.end; ++panel) {
      const Range filters = panels_.columns_of({panel, panel + 1});
      for (std::size_t block = 0; block < blocks(); ++block) {
        if (!keeps_points()) transform_kernel(packed, panel, block, fresh);
        const Points kernel = keeps_points() ? kept_points(packed, panel, block) : fresh;
        const Points left = inputs.at(block);
        for (std::size_t point = 0; point < kernels_.points; ++point) {
          float* result = sums.values + point * sums.point_stride;
          kernels().multiply_panel(
              {tiles,
               channels_of(block).size(),
               panels_[panel].size(),
               {left.values + point * left.point_stride, left.row_stride},
               {kernel.values + point * kernel.point_stride, kernel.row_stride},
               nullptr,
               result,
               sums.row_stride,
               nullptr,
               block == 0 ? nullptr : result},
              keeps_points() ? context.upcoming.take(piece)
                             : next_taps(packed, panel, block, point));
        }
      }
      store_tiles(sums, band, filters, output);
    }
    return panels_.columns_of(own);
  }

  // Adds one band's part of the gradient of some input channels' weights.
  void add_kernel_gradient(Context& context, const SlidingReader& input, Rows band,
                           const float* grad, Range channels, float* gradient) const {
    const Range steps = bands.steps_of(band);
    const PointBlocks inputs = transform_inputs(context, input, steps, channels);
    const PointBlocks grads =
        take_blocks(context, {kernels_.points, inputs.rows, panel_width()}, 1);
    const Points sums = take_blocks(context, kernel_shape(), 1).at(0);
    const int height = static_cast<int>(bands.height);
    const engine::Window outputs = tiled(
        engine::pointwise(height, static_cast<int>(columns_), static_cast<int>(filters_), 0), 0);
    const float* zeros = context.scratch.take_filled(filters_, 0);
    const std::size_t piece = piece_of_upcoming(context, panels_.count * blocks());
    for (std::size_t panel = 0; panel < panels_.count; ++panel) {
      const Range filters = panels_.columns_of({panel, panel + 1});
      for (std::size_t step = steps.begin; step < steps.end; ++step) {
        const Scratch::Frame frame(context.scratch);
        const std::size_t row = bands.rows_of({step, step}).begin - band.begin;
        const std::size_t width = outputs.columns.output * kernels_.outputs;
        kernels_.output_to_points(pixel_table(context, outputs, {step, step + 1}, width,
                                              grad + row * columns_ * filters_, zeros),
                                  width, outputs.columns.output, filters,
                                  grads.at(0, (step - steps.begin) * outputs.columns.output));
      }
      for (std::size_t first = 0; first < channels.size(); first += block_channels_) {
        const std::size_t rows = std::min(block_channels_, channels.size() - first);
        const Points left = inputs.at(first / block_channels_);
        for (std::size_t point = 0; point < kernels_.points; ++point) {
          kernels().multiply_panel({rows,
                                    inputs.rows,
                                    panels_[panel].size(),
                                    {left.values + point * left.point_stride, 1, left.row_stride},
                                    {grads.values + point * grads.stride(), grads.width},
                                    nullptr,
                                    sums.values + point * sums.point_stride,
                                    sums.row_stride},
                                   context.upcoming.take(piece));
        }
        kernels_.add_points_to_kernel(
            sums, rows, filters.size(),
            {gradient + (channels.begin + first) * filters_ + filters.begin, channels_ * filters_,
             filters_});
      }
    }
  }

  Bands bands;

 private:
  std::size_t blocks() const { return divide_up(channels_, block_channels_); }
  Range channels_of(std::size_t block) const {
    return {block * block_channels_, std::min((block + 1) * block_channels_, channels_)};
  }
  std::size_t panel_width() const {
    return divide_up(panels_.vectors, panels_.count) * panels_.lanes;
  }
  std::size_t tap_size() const { return channels_ * panels_.vectors * panels_.lanes; }
  PointBlocks kernel_shape() const {
    return {kernels_.points, std::min(block_channels_, channels_), panel_width()};
  }
  bool keeps_points() const { return kernels_.points * tap_size() <= cache_floats() * 5 / 8; }

  // They follow the packed taps.
  Points kept_points(float* packed, std::size_t panel, std::size_t block) const {
    PointBlocks kept = kernel_shape();
    kept.values = packed + kernel_taps * tap_size();
    return kept.at(panel * blocks() + block);
  }

  const float* taps_of(const float* packed, std::size_t panel, std::size_t block) const {
    return packed + panels_[panel].begin * channels_ +
           block * block_channels_ * panels_[panel].size();
  }

  void transform_kernel(const float* packed, std::size_t panel, std::size_t block,
                        Points result) const {
    const std::size_t width = panels_[panel].size();
    kernels_.kernel_to_points({taps_of(packed, panel, block), tap_size(), width},
                              channels_of(block).size(), width, result);
  }

  // How many upcoming floats each GEMM should prefetch, given `gemms` for each point. It is an
  // eighth over an even share, since a GEMM that reaches the end of a range fetches less.
  std::size_t piece_of_upcoming(const Context& context, std::size_t gemms) const {
    return context.upcoming.size() / (gemms * kernels_.points * 7 / 8);
  }

  // The GEMMs of one block fetch the kernel for the next, a piece at each point.
  Ahead next_taps(const float* packed, std::size_t panel, std::size_t block,
                  std::size_t point) const {
    const std::size_t next = panel * blocks() + block + 1;
    const std::size_t pieces = kernels_.points / kernel_taps;
    if (next == panels_.count * blocks() || point >= pieces * kernel_taps) return {};
    const std::size_t count =
        channels_of(next % blocks()).size() * panels_[next / blocks()].size() / pieces;
    return {taps_of(packed, next / blocks(), next % blocks()) + point / pieces * tap_size() +
                point % pieces * count,
            count};
  }

  PointBlocks transform_inputs(Context& context, const SlidingReader& input, Range steps,
                               Range channels) const {
    const std::size_t across = tiles_.columns.output;
    const std::size_t width = std::min(block_channels_, round_up(channels.size(), panels_.lanes));
    const PointBlocks points = take_blocks(context, {kernels_.points, steps.size() * across, width},
                                           divide_up(channels.size(), block_channels_));
    const float* zeros = context.scratch.take_filled(channels_, 0);
    const std::size_t table_width = across * kernels_.outputs + 2;
    for (std::size_t step = steps.begin; step < steps.end; ++step) {
      const Scratch::Frame frame(context.scratch);
      const Rows row{step, step + 1};
      const float* const* pixels =
          pixel_table(context, tiles_, row, table_width,
                      input.read(context, rows_under(tiles_.rows, row)), zeros);
      for (std::size_t first = channels.begin; first < channels.end; first += block_channels_) {
        kernels_.input_to_points(
            pixels, table_width, across, {first, std::min(first + block_channels_, channels.end)},
            points.at((first - channels.begin) / block_channels_, (step - steps.begin) * across));
      }
    }
    return points;
  }

  void store_tiles(Points sums, Rows band, Range filters, const TileOutput& output) const {
    const Range steps = bands.steps_of(band);
    for (std::size_t step = steps.begin; step < steps.end; ++step) {
      const Rows rows = bands.rows_of({step, step + 1});
      const std::size_t first = (rows.begin - band.begin) * columns_ * filters_ + filters.begin;
      kernels_.points_to_output(
          sums, filters.size(),
          {output.values + first, output.addend != nullptr ? output.addend + first : nullptr,
           output.bias != nullptr ? output.bias + filters.begin : nullptr, rows.size(), columns_,
           filters_, output.relu});
      sums.values += tiles_.columns.output * sums.row_stride;
    }
  }

  const WinogradKernels& kernels_;
  const std::size_t channels_, filters_, columns_;
  const Panels panels_;
  const engine::Window tiles_;
  // A block of the kernel that is transformed afresh would be a small network's largest scratch.
  const std::size_t block_channels_ = keeps_points() || channels_ > 128 ? 64 : 32;
};

class Winograd : public Linear {
 public:
  Winograd(const LinearOp& linear, const WinogradKernels& forward, const WinogradKernels& backward)
      : Linear(linear),
        forward_(window_, forward),
        to_kernel_(window_, backward),
        to_input_(reversed_, backward),
        description_(fmt::format("{0}x{0} Winograd", forward.outputs)) {
    if (&forward != &backward)
      description_ += fmt::format(" forward, {0}x{0} Winograd gradients", backward.outputs);
  }

  Kind kind() const override { return Kind::whole; }
  std::string describe() const override { return description_; }
  void prepare() override { bands = forward_.bands; }

 private:
  std::size_t most_filter_parts() const override { return forward_.panel_count(); }

  void pack(const Team& team, const float* kernel, const float* scales) override {
    const auto tap = [&](std::size_t index) {
      return Matrix{kernel + index * channels_ * filters_, filters_};
    };
    forward_.pack(team, tap, scales, packed_);
  }

  void pack_transposed(const Team& team, const float* kernel) override {
    const auto tap = [&](std::size_t index) {
      return Matrix{kernel + (kernel_taps - 1 - index) * channels_ * filters_, 1, filters_};
    };
    to_input_.pack(team, tap, nullptr, team.batch().transposed_kernel);
  }

  Range convolve(Context& context, Rows band, Part filters, const float* addend,
                 float* result) const override {
    return forward_.convolve(context, {*this, *inputs[0]}, band, filters, packed_.data(),
                             {result, addend, bias_.data(), 0, 0, 0, has_relu()});
  }

  void find_gradients(Context& context, Rows rows, const Wanted& wanted) const override {
    if (wanted.kernel_gradient != nullptr) find_kernel_gradient(context, rows, wanted);
    if (!wanted.input_gradient) return;
    const Op& input = *inputs[0];
    for_each_input_band(context, rows, to_input_.bands, {.input_gradient = true}, [&](Rows band) {
      float* result = input.gradient_room(context, band);
      {
        const Scratch::Frame frame(context.scratch);
        to_input_.convolve(context, output_gradient(), band, {},
                           context.batch->transposed_kernel.data(),
                           {result, nullptr, nullptr, 0, 0, 0, false});
      }
      input.add_gradient(context, band, result);
    });
  }

  void find_kernel_gradient(Context& context, Rows rows, const Wanted& wanted) const {
    const Range channels = channels_of(wanted.part);
    if (channels.size() == 0 && wanted.bias_gradient == nullptr) return;
    for (std::size_t tap = 0; tap < kernel_taps; ++tap) {
      std::fill_n(wanted.kernel_gradient + (tap * channels_ + channels.begin) * filters_,
                  channels.size() * filters_, 0.0F);
    }
    to_kernel_.bands.for_each(context, rows, [&](Rows band) {
      expect_after(context, band, Pass::weights);
      const float* grad = read_gradient(context, band);
      add_bias_gradient(band, grad, wanted);
      to_kernel_.add_kernel_gradient(context, {*this, *inputs[0]}, band, grad, channels,
                                     wanted.kernel_gradient);
    });
  }

  const Direction forward_, to_kernel_, to_input_;
  std::string description_;
  Buffer<float> packed_;
};

}  // namespace

OpPointer make_winograd(const LinearOp& linear, const WinogradKernels& forward,
                        const WinogradKernels& backward) {
  return std::make_unique<Winograd>(linear, forward, backward);
}

}  // namespace convoy::cpu::layerwise
