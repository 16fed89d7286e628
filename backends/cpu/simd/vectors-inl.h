// What every kernel shares.

namespace hn = hwy::HWY_NAMESPACE;
using std::size_t;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
constexpr Floats floats;
constexpr size_t lanes = hn::MaxLanes(floats);
constexpr bool has_32_registers = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64;

/// Calls `visit(tag, index)` for each whole vector of a range, then for each value left over.
template <class Visit>
HWY_INLINE void for_each_vector(size_t begin, size_t end, const Visit& visit) {
  size_t index = begin;
  for (; index + lanes <= end; index += lanes) visit(floats, index);
  for (; index < end; ++index) visit(hn::CappedTag<float, 1>(), index);
}

/// Unlike a maximum, this keeps a NaN, so that divergence reaches the loss.
template <class Tag>
HWY_INLINE hn::Vec<Tag> rectify(Tag tag, hn::Vec<Tag> value) {
  return hn::IfThenZeroElse(hn::Lt(value, hn::Zero(tag)), value);
}

/// Calls `visit(std::integral_constant<size_t, count>)`, for a count from 1 to `Most`, so that a
/// kernel's accumulators can be registers.
template <size_t Most, class Visit>
HWY_INLINE void with_constant(size_t count, const Visit& visit) {
  if (Most == 1 || count == Most) return visit(std::integral_constant<size_t, Most>());
  if constexpr (Most > 1) with_constant<Most - 1>(count, visit);
}

/// Stores a vector, or as much of it as there is `room` for.
HWY_INLINE void store_within(Vector value, size_t room, float* destination) {
  if (HWY_LIKELY(room >= lanes)) return hn::StoreU(value, floats, destination);
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  hn::BlendedStore(value, hn::FirstN(floats, room), floats, destination);
#else
  HWY_ALIGN float whole[lanes];
  hn::Store(value, floats, whole);
  for (size_t lane = 0; lane + 1 < lanes; ++lane) {
    if (lane < room) destination[lane] = whole[lane];
  }
#endif
}

/// Loads zeros in place of what lies beyond the `room`, which another thread may be writing.
HWY_INLINE Vector load_within(size_t room, const float* source) {
  if (HWY_LIKELY(room >= lanes)) return hn::LoadU(floats, source);
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  return hn::MaskedLoad(hn::FirstN(floats, room), floats, source);
#else
  HWY_ALIGN float whole[lanes] = {};
  for (size_t lane = 0; lane + 1 < lanes; ++lane) {
    if (lane < room) whole[lane] = source[lane];
  }
  return hn::Load(floats, whole);
#endif
}

HWY_INLINE void add_within(Vector value, size_t room, float* sums) {
  store_within(hn::Add(value, load_within(room, sums)), room, sums);
}

/// Calls `visit(index, room)` for each vector of a range. Only the last has less room than lanes.
template <class Visit>
HWY_INLINE void for_each_within(size_t count, const Visit& visit) {
  size_t index = 0;
  for (; index + lanes <= count; index += lanes) visit(index, lanes);
  if (index < count) visit(index, count - index);
}

/// Hides how an address was formed. GCC would otherwise give each load from it a base register of
/// its own, and spill them.
template <class Value>
HWY_INLINE Value* as_one_register(Value* address) {
#if defined(__GNUC__)
  asm("" : "+r"(address));
#endif
  return address;
}

enum class Cache { l2 = 2, l1 = 3 };

/// Asks for the value so many floats further on, which need not exist.
template <Cache Into = Cache::l2>
HWY_INLINE void prefetch([[maybe_unused]] const float* values,
                         [[maybe_unused]] size_t further = 0) {
#if defined(__GNUC__)
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(values) + further * sizeof(float);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): as a pointer, the sum would be undefined.
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, static_cast<int>(Into));
#endif
}

/// Keeps GCC from loading a value again for each instruction that uses it.
HWY_INLINE Vector in_register(Vector value) {
#if defined(__GNUC__) && (HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2)
  asm("" : "+v"(value.raw));
#endif
  return value;
}
