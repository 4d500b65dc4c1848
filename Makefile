# Uses the active environment if it has torch, and otherwise creates .venv. With TORCH=2.14.1, a copy of the checkout
# under build/ gets its own environment with that release.
TORCH ?=
SHELL := bash -o pipefail
DEFAULT_TORCH := 2.13.0
HAS_TORCH := $(shell python3 -c "import importlib.util as u; print(u.find_spec('torch') and 'yes' or '')")
PYTHON := $(if $(HAS_TORCH),python3,.venv/bin/python)
SCRIPTS := $$($(PYTHON) -c "import sysconfig; print(sysconfig.get_path('scripts'))")
RUN := PATH="$(SCRIPTS):$$PATH" PYTHONPATH="$(CURDIR)"
READY := build/ready-$(shell $(if $(HAS_TORCH),python3 -c "import sys; print(sys.prefix)",echo .venv) | cksum | cut -d' ' -f1)
PYTEST := $(RUN) $(PYTHON) -m pytest -q
NATIVE_SOURCES = $(shell find csrc tests -name '*.h' -o -name '*.cpp' -o -name '*.cu' -o -name '*.cuh')
FILE_NAMES_ONLY := sed -E 's|^(\[[0-9/]+\]).* -o .*/temp[^/]*/([^ ]+).*|\1 \2|'
copy_checkout = mkdir -p $(1) && git ls-files | tar -cf - -T - | tar -xf - -C $(1)

.PHONY: build example test test-native test-emulated test-cuda check-cuda bench-cuda sanitize test-large fuzz lint bench compiler clean

build: compiler $(READY)
	$(RUN) $(PYTHON) setup.py -q build_ext --inplace | $(FILE_NAMES_ONLY)

compiler:
	@command -v $(firstword $(CXX)) >/dev/null || { echo "torchext needs a C++20 compiler, and $(CXX) was not found." \
	  "Install one with 'apt install g++', 'dnf install gcc-c++' or 'xcode-select --install'."; exit 1; }

# macOS's own python3 is 3.9, for which pip would only say that it finds no torch.
.venv/bin/python:
	@python3 -c "import sys; sys.version_info >= (3, 11) or sys.exit('torchext needs Python 3.11 or later as python3.')"
	python3 -m venv .venv

$(READY): requirements.txt requirements-dev.txt | $(if $(HAS_TORCH),,.venv/bin/python)
	$(if $(HAS_TORCH),,$(PYTHON) -m pip install -q torch==$(DEFAULT_TORCH))
	$(PYTHON) -m pip install -q -r requirements.txt -r requirements-dev.txt
	@mkdir -p build && touch $@

example: build
	$(RUN) $(PYTHON) examples/train_digits.py

ifeq ($(TORCH),)
test: build
	$(PYTEST)
	@for isa in $$($(PYTHON) tools/narrower_isas.py); do \
	  echo "ATEN_CPU_CAPABILITY=$$isa"; ATEN_CPU_CAPABILITY=$$isa $(PYTEST) -m 'kernel and not large' || exit; done
else
test:
	$(call copy_checkout,build/torch-$(TORCH))
	$(MAKE) -C build/torch-$(TORCH) test TORCH= HAS_TORCH= DEFAULT_TORCH=$(TORCH)
endif

test-native: compiler
	$(MAKE) -C tests/native

test-emulated:
	$(MAKE) -C tests/native emulated

check-cuda:
	$(MAKE) -C tests/native nvcc

test-cuda bench-cuda: export TORCHEXT_CUDA = 1
test-cuda: build
	$(PYTEST) tests/ops --device cuda

bench-cuda: build
	$(RUN) $(PYTHON) -m benchmarks --device cuda --peers eager,inductor $(ARGS)

# Python itself is not instrumented, so the runtimes are preloaded. Its leaks are not ours. Tracking the scope
# of each inlined temporary would make the kernels take many times as long to build. Two tests are left out because
# they cap or measure the process's memory.
sanitize: export SANITIZE = -O1 -g1 -fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all \
  -fno-sanitize-address-use-after-scope
sanitize: compiler $(READY)
	$(call copy_checkout,build/sanitized)
	export PATH="$(SCRIPTS):$$PATH" && cd build/sanitized && python3 setup.py -q build_ext --inplace && \
	  LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libubsan.so)" \
	  ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 python3 -m pytest -q --capture=sys \
	  -k 'not cannot_fit_in_memory and not peak_memory'
	$(MAKE) -C tests/native

test-large: build
	$(PYTEST) -m large

fuzz: build
	HYPOTHESIS_PROFILE=fuzz $(PYTEST) -m 'hypothesis and not large'

lint: $(READY)
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	@$(RUN) clang-format --dry-run --Werror $(NATIVE_SOURCES)

bench: build
	$(PYTHON) -m pip install -q -r benchmarks/requirements.txt
	$(RUN) $(PYTHON) -m benchmarks $(ARGS)

clean:
	rm -rf build torchext/*.so torchext/_build.json
