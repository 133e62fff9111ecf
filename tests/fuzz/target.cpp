// A libFuzzer target for the function of parsers.hpp that XGRAD_PARSER names.

#include "parsers.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  try {
    fuzz::XGRAD_PARSER(std::string(data, size));
  } catch (const xgrad::Error&) {  // a refusal is a good answer
  }
  return 0;
}
