# The drivers without torch: every CPU ISA against the CUDA kernels, which run on the host here.
SOURCE := ../../csrc
MACHINE := $(shell $(CXX) -dumpmachine)
BUILD ?= ../../build/native-$(notdir $(firstword $(CXX)))$(if $(SANITIZE),-sanitized)
ISAS := baseline $(if $(findstring x86_64,$(MACHINE)),avx2 avx512)
ROUNDS ?= 4000
RUNNER ?=
FLAGS := @$(SOURCE)/flags/common -I$(SOURCE) -MMD -Wall -Wextra $(if $(TORCHEXT_WERROR),-Werror) $(SANITIZE)
MAKEFLAGS += -j$(shell getconf _NPROCESSORS_ONLN)

in = $(patsubst $(SOURCE)/%,%,$(wildcard $(addprefix $(SOURCE)/,$(1))))
HOST := $(filter-out cpu/runtime.cpp,$(call in,core/*.cpp cpu/*.cpp))
CUDA := $(call in,cuda/*.cu cuda/kernels/*.cu)
OBJECTS := $(patsubst %,$(BUILD)/host/%.o,$(HOST) $(CUDA)) $(patsubst %,$(BUILD)/tests/%.o,$(wildcard *.cpp)) \
  $(foreach isa,$(ISAS),$(patsubst %,$(BUILD)/$(isa)/%.o,$(call in,cpu/kernels/*.cpp)))

.PHONY: run emulated nvcc
run: $(BUILD)/compare
	$(foreach isa,$(ISAS),$(RUNNER) $< $(isa) $(ROUNDS) &&) true

# Needs Debian's qemu-user and g++-aarch64-linux-gnu.
emulated: $(BUILD)/compare
	qemu-x86_64 -cpu Nehalem $< baseline $(ROUNDS)
	$(MAKE) CXX=aarch64-linux-gnu-g++ RUNNER="qemu-aarch64 -L /usr/aarch64-linux-gnu"

nvcc: $(patsubst %,../../build/nvcc/%.o,$(CUDA))

$(BUILD)/compare: $(OBJECTS)
	@$(CXX) $(SANITIZE) $^ -o $@

# The kernels read memory through whichever type has the width that they want.
$(BUILD)/host/%.cu.o: FLAGS += -O1 -fno-strict-aliasing

$(BUILD)/host/%.o: $(SOURCE)/%
	@mkdir -p $(@D) && $(CXX) $(FLAGS) -x c++ -c $< -o $@

$(BUILD)/tests/%.o: %
	@mkdir -p $(@D) && $(CXX) $(FLAGS) -O1 -fno-strict-aliasing -c $< -o $@

define isa_rule
$(BUILD)/$(1)/%.o: $(SOURCE)/%
	@mkdir -p $$(@D) && $(CXX) $$(FLAGS) @$(SOURCE)/flags/$(1) -DTX_ISA=$(1) -c $$< -o $$@
endef
$(foreach isa,$(ISAS),$(eval $(call isa_rule,$(isa))))

../../build/nvcc/%.o: $(SOURCE)/%
	@mkdir -p $(@D) && nvcc $$(cat $(SOURCE)/flags/nvcc) -I$(SOURCE) -MMD --Werror all-warnings \
	  -gencode arch=compute_80,code=sm_80 -gencode arch=compute_80,code=sm_90 -c $< -o $@

-include $(OBJECTS:.o=.d) $(patsubst %,../../build/nvcc/%.d,$(CUDA))
