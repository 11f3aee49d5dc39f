PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
PIP_INSTALL ?= $(BIN)/python -m pip install --disable-pip-version-check
# Tests start hundreds of processes, and each would compile the project and torch again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo demo-items test lint bench accuracy item-accuracy grade-accuracy teaching-accuracy exam-accuracy proto chaos check-deploy stack stack-down

install: .venv/.server

$(BIN)/python:
	$(PYTHON) -m venv .venv

PIP_OPTIONS = --compile
# Most of torch and transformers is never imported, and compiling it all takes long.
.venv/.training: PIP_OPTIONS = --no-compile

.venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP_INSTALL) --quiet $(PIP_OPTIONS) -c constraints.txt -e '.[$*]'
	touch $@

demo: .venv/.server
	@$(BIN)/knowtree demo

demo-items: .venv/.server .venv/.training
	@$(BIN)/python examples/demo_items.py

.venv/.programs: tests/stack/pom.xml tests/stack/programs.py .venv/.dev
	$(BIN)/python -m tests.stack.programs
	touch $@

stack: .venv/.programs
	@$(BIN)/python -m tests.stack up

stack-down:
	@$(BIN)/python -m tests.stack down

chaos: .venv/.programs
	$(BIN)/python -m tests.chaos $(if $(SEED),--seed $(SEED)) $(if $(EVENTS),--events $(EVENTS)) $(if $(BROKERS),--brokers $(BROKERS))

test: .venv/.programs .venv/.training
	$(BIN)/pytest --numprocesses 3 --dist loadgroup --no-loadscope-reorder

.venv/.cluster: tests/deploy/programs.py .venv/.dev
	$(BIN)/python -m tests.deploy.programs
	touch $@

check-deploy: .venv/.programs .venv/.cluster .venv/.training
	$(BIN)/pytest tests/deploy

lint: .venv/.training .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: .venv/.programs .venv/.bench .venv/.training
	$(BIN)/python -m benchmarks $(ONLY)

accuracy: .venv/.server .venv/.bench
	$(if $(DATA),,$(error Name the folder of data sets, as in: make accuracy DATA=DIR))
	$(BIN)/python -m benchmarks.accuracy "$(DATA)"

item-accuracy: .venv/.training
	$(if $(DATA),,$(error Name the folder of data sets, as in: make item-accuracy DATA=DIR))
	$(BIN)/python -m benchmarks.item_accuracy "$(DATA)"
	$(BIN)/python -m benchmarks.bank_accuracy "$(DATA)"

exam-accuracy: .venv/.server
	$(if $(DATA),,$(error Name the folder of data sets, as in: make exam-accuracy DATA=DIR))
	$(BIN)/python -m benchmarks.exam_accuracy "$(DATA)"
	$(BIN)/python -m benchmarks.guard_accuracy "$(DATA)"

grade-accuracy: .venv/.server
	$(if $(DATA),,$(error Name the folder of data sets, as in: make grade-accuracy DATA=DIR))
	$(BIN)/python -m benchmarks.grade_accuracy "$(DATA)"

teaching-accuracy: .venv/.server .venv/.bench
	$(if $(DATA),,$(error Name the folder of data sets, as in: make teaching-accuracy DATA=DIR))
	$(BIN)/python -m benchmarks.teaching_accuracy "$(DATA)"

proto: .venv/.dev
	PATH="$(abspath $(BIN)):$$PATH" python -m grpc_tools.protoc -I proto --python_out=shared \
		--grpc_python_out=shared --mypy_out=quiet:shared \
		--mypy_grpc_out=quiet:shared proto/knowtree/v1/*.proto
