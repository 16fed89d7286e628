# Writes model.cpp, which holds the bytes of FILE.
file(READ "${FILE}" hex HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
file(WRITE model.cpp "#include <cstddef>
extern const unsigned char model_bytes[] = {${bytes}};
extern const std::size_t model_size = sizeof model_bytes;
")
