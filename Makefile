# dm_control installs by itself on Python 3.11 and 3.12 only, so those come first.
PYTHON ?= $(shell for p in python3.11 python3.12 python3; do $$p -c '' 2>/dev/null && echo $$p && break; done)
BIN := .venv/bin
READY := .venv/installed
JOBS ?= 2
# On Linux, PyPI's torch brings gigabytes of CUDA. Empty, or out of reach, it is PyPI's after all.
ifeq ($(shell uname)$(shell command -v nvidia-smi),Linux)
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu
endif

PEERS := .venv/peers/installed

.PHONY: demo lab test test-slow test-gpu lint results bench smax gallery reference

demo: $(READY)
	$(BIN)/rlnb run notebooks/dreamer.ipynb

lab: $(READY)
	$(BIN)/jupyter lab notebooks/start_here.ipynb

test: $(READY)
	$(BIN)/pytest -q -n $(JOBS) -m "not slow and not gpu"

test-slow: $(READY)
	$(BIN)/pytest -q -n $(JOBS) -m slow

test-gpu: $(READY)
	$(BIN)/pytest -q -n $(JOBS) -m gpu

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# All of benchmarks/*.yaml, or one: make results ONLY=dreamer_cartpole
results: $(READY)
	$(BIN)/python benchmarks/results.py --jobs $(JOBS) $(ONLY)

# Our battles against jaxmarl's: their rules, or with RUN=folder that policy's wins.
smax: $(READY)
	test -d .venv/jax || $(BIN)/pip install -q --target .venv/jax jaxmarl==0.2.0
	PYTHONPATH=.venv/jax $(BIN)/python benchmarks/against_jaxmarl.py $(RUN)

# Every row of docs/benchmarks.md that has a peer, or some: make bench ONLY="cartpole doom"
bench: $(READY) $(PEERS)
	$(BIN)/python benchmarks/bench.py $(ONLY)

$(PEERS): benchmarks/peers/requirements.txt
	$(PYTHON) -m venv .venv/peers
	.venv/peers/bin/pip install -q -r $<
	touch $@

# A site of the runs in outputs/. With TRAIN=1, it first runs each notebook that has none.
gallery: $(READY)
	$(BIN)/python tools/gallery.py $(if $(TRAIN),--train)

# The pages, lists and cells that are written from the code.
reference: $(READY)
	$(BIN)/python tools/reference.py
	$(BIN)/python tools/first_cell.py

$(READY): requirements.txt pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
ifneq ($(TORCH_INDEX),)
	$(BIN)/pip install -q --no-deps --retries 1 --index-url $(TORCH_INDEX) $$(grep '^torch==' $<) \
		|| echo "torch's CPU build is out of reach, so the usual one is installed."
endif
	$(BIN)/pip install -q -r requirements.txt -e .
	touch $@
