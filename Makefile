# DATA holds the training and benchmark folders that docs/training.md describes.
DATA ?= ../shared/data
WORK ?= $(HOME)/.cache/foldsearch/work
PYTHON ?= .venv/bin/python
SCOPE40 = $(WORK)/scope40.h5
CHAINS = $(WORK)/promod3/usr/share/promod3/loop_data/structure_db.dat

.PHONY: test lint models library bench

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

# Needs Debian's hhsuite, fasta3 and mmseqs2, idle cores, and 15 GB in WORK.
bench: .venv/installed $(SCOPE40)
	$(PYTHON) -m benchmarks.speed peers $(DATA) $(SCOPE40) $(WORK)
	$(PYTHON) -m benchmarks.speed scan $(DATA) $(SCOPE40)
	$(PYTHON) -m benchmarks.speed start $(DATA) $(WORK)
	$(PYTHON) -m benchmarks.speed indexing $(DATA)
	$(PYTHON) -m benchmarks.speed growth $(DATA) $(SCOPE40) $(WORK)
	$(PYTHON) -m benchmarks.million timing $(DATA) $(SCOPE40) $(WORK)
	$(PYTHON) -m benchmarks.commands $(DATA)

$(SCOPE40): foldsearch/data/bundle.h5 | .venv/installed
	mkdir -p $(WORK)
	$(PYTHON) -m foldsearch index $(DATA)/scope40/sequences.fasta $(DATA)/scope40/structures.tar.xz \
		--labels $(DATA)/scope40/labels.tsv --bundle $< --cache $(WORK)/esm -o $@ --append

$(CHAINS):
	mkdir -p $(WORK)
	cd $(WORK) && apt-get download promod3-data && dpkg -x promod3-data_*.deb promod3
