# DATA holds the training and benchmark folders that docs/training.md describes.
DATA ?= ../shared/data
WORK ?= $(HOME)/.cache/foldsearch/work
PYTHON ?= .venv/bin/python
CHAINS = $(WORK)/promod3/usr/share/promod3/loop_data/structure_db.dat

.PHONY: test lint models library

.venv/installed: pyproject.toml
	python3 -m venv .venv
	.venv/bin/pip install --quiet --editable ".[dev]"
	touch $@

test: .venv/installed
	$(PYTHON) -m pytest

lint: .venv/installed
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy

models: .venv/installed
	$(PYTHON) -m foldsearch train --scope $(DATA)/scope40 --homstrad $(DATA)/homstrad \
		--avoid $(DATA)/lindahl/sequences.fasta --work $(WORK) -o foldsearch/data/bundle.h5 --force

library: .venv/installed $(CHAINS)
	$(PYTHON) -m foldsearch.training.bundled $(CHAINS) $(DATA)/scope40 $(WORK)/esm foldsearch/data/library.h5

$(CHAINS):
	mkdir -p $(WORK)
	cd $(WORK) && apt-get download promod3-data && dpkg -x promod3-data_*.deb promod3
