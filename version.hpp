#pragma once

namespace xgrad {

/// The version of these headers. The build reads it from here.
inline constexpr int version_major = 0;
inline constexpr int version_minor = 2;
inline constexpr int version_patch = 0;

}  // namespace xgrad
