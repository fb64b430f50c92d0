#pragma once

#include "plan/guide.hpp"
#include "plan/step.hpp"

namespace bspkl {

/// The body of a step, with a floor under the scale of its kernel far beyond `largest` and the
/// typical values. A heavy tail reaches where doubles are coarser than the kernel, but it is smooth
/// there, so a wider kernel gives the same integral.
Ex with_far_kernel_widened(const Step& step, double largest, Guide& guide);

}  // namespace bspkl
