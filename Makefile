PYTHON ?= python3
PORT ?= 19092
BIN := .venv/bin
VENV := .venv/installed
FLINK := FLINK_HOME=$(CURDIR)/.cache/flink/pyflink

.PHONY: demo test test-flink test-integration lint bench bench-alerts bench-labels bench-flink fit-alerts soak broker install pins deploy-files deploy-tools

demo: $(VENV)  ## Watch a simulated model work, break and recover
	$(BIN)/auc-monitor demo

test: $(VENV)  ## Run the tests; those whose server program is missing skip
	$(BIN)/pytest -n 3 --dist loadgroup

test-flink: $(VENV) .cache/flink/installed  ## The Flink job on a real Flink and Kafka
	$(FLINK) $(BIN)/pytest -n 2 tests/flink/test_job.py

.cache/flink/installed: tests/flink/requirements.txt tests/flink/pom.xml | $(VENV)
	rm -rf $(@D)
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --no-compile --target $(@D) -r $<
	mvn -B -q -f tests/flink/pom.xml -DoutputDirectory=$(CURDIR)/$(@D)/pyflink/lib \
		org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
	@touch $@

test-integration: $(VENV) .cache/grafana/installed  ## Debezium, Apicurio, three brokers, Grafana
	$(BIN)/pytest -n 2 --dist loadfile tests/integration

.cache/grafana/installed: tests/servers/grafana/package.json tests/servers/grafana/package-lock.json
	mkdir -p $(@D)
	cp $^ $(@D)
	cd $(@D) && npm ci --loglevel=error --ignore-scripts --legacy-peer-deps --no-audit --no-fund
	@touch $@

lint: $(VENV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

bench: .cache/bench-speed/installed  ## The tables of docs/performance.md; try ARGS=--help
	.cache/bench-speed/bin/python -m benchmarks.speed $(ARGS)

bench-alerts: .cache/bench-alerts/installed  ## The tables of docs/alerts.md; try ARGS=--help
	.cache/bench-alerts/bin/python -m benchmarks.alerts $(ARGS)

.cache/bench-%/installed: pyproject.toml constraints.txt benchmarks/%/peers.txt
	$(PYTHON) -m venv $(@D)
	grep -v ^confluent-kafka constraints.txt > $(@D)/constraints.txt  # Quix needs an older one
	$(@D)/bin/pip install --quiet --disable-pip-version-check -c $(@D)/constraints.txt \
		-r benchmarks/$*/peers.txt -e '.[avro,protobuf]'
	@touch $@

fit-alerts: $(VENV)  ## Fit monitor/drift/tuning.py again; try ARGS=--help
	$(BIN)/python -m benchmarks.alerts.fit $(ARGS)

bench-labels: $(VENV)  ## The figures on labels in docs/alerts.md; try ARGS=--help
	$(BIN)/python -m benchmarks.labels $(ARGS)

bench-flink: $(VENV) .cache/flink/installed  ## The Flink job's figures in docs/scaling.md
	$(FLINK) $(BIN)/python -m benchmarks.flink

soak: $(VENV)  ## The soak test of docs/performance.md; try ARGS=--help
	$(BIN)/python -m benchmarks.soak $(ARGS)

broker:  ## A throwaway Kafka on 127.0.0.1, ports PORT and PORT+1
	@exec $(PYTHON) tests/servers/broker.py $(PORT)

deploy-files: $(VENV)  ## Rewrite the dashboard's JSON, the PrometheusRule and the Flink job
	$(BIN)/python -m deploy.generate

deploy-tools: .cache/deploy-tools/bin/kustomize  ## What tests/deploy checks the manifests with

.cache/deploy-tools/bin/kustomize:
	micromamba create -y -q -p $(CURDIR)/.cache/deploy-tools -c conda-forge docker-compose kustomize

install: $(VENV)

$(VENV): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	@touch $@

pins:  ## Pin the newest versions that pyproject.toml allows
	$(PYTHON) -m venv --clear .cache/pins
	.cache/pins/bin/pip install --quiet -e '.[dev]'
	.cache/pins/bin/pip freeze --exclude-editable > constraints.txt
