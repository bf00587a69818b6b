PYTHON ?= python3
PORT ?= 19092
BIN := .venv/bin
VENV := .venv/installed
FLINK := FLINK_HOME=$(CURDIR)/.cache/flink/pyflink

.PHONY: demo test test-flink test-integration test-deploy lint bench bench-alerts bench-labels bench-flink fit-alerts soak broker install pins deploy-files deploy-tools servers

demo: $(VENV)  ## Watch a simulated model work, break and recover
	$(BIN)/auc-monitor demo

test: $(VENV)  ## Run the tests; those whose server program is missing skip
	$(BIN)/pytest -n 4 --dist loadgroup

test-flink: $(VENV) .cache/flink/installed  ## The Flink job on a real Flink and Kafka
	$(FLINK) $(BIN)/pytest -n 2 tests/flink/test_job.py

.cache/flink/installed: tests/flink/requirements.txt tests/flink/pom.xml | $(VENV)
	rm -rf $(@D)
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --no-compile --target $(@D) -r $<
	mvn -B -q -f tests/flink/pom.xml -DoutputDirectory=$(CURDIR)/$(@D)/pyflink/lib \
		org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
	@touch $@

test-integration: $(VENV) .cache/grafana/installed .cache/s3/installed  ## Debezium, S3 and others
	$(BIN)/pytest -n 2 --dist loadfile tests/integration

.cache/s3/installed:
	rm -rf $(@D)
	micromamba create -y -q -p $(CURDIR)/$(@D) -c conda-forge seaweedfs=4.18
	@touch $@

.cache/grafana/installed: tests/servers/grafana/package.json tests/servers/grafana/package-lock.json
	mkdir -p $(@D)
	cp $^ $(@D)
	cd $(@D) && npm ci --loglevel=error --ignore-scripts --legacy-peer-deps --no-audit --no-fund
	@touch $@

PROMETHEUS_3 := .cache/prometheus-3
SHIPPED := $(addsuffix /installed,.cache/cluster .cache/buildah .cache/base-image .cache/grafana $(PROMETHEUS_3))
# Those that go through promtool or run the rules on a server. Whole years are left to `make test`.
PROMETHEUS_TESTS := tests/deploy tests/live/test_end_to_end.py::test_from_kafka_to_a_promql_query \
	tests/engine/test_bounds.py::test_awkward_names_stay_text_in_the_metrics \
	tests/engine/test_classes.py::test_joined_by_id_and_across_a_restart_it_matches_scikit_learn \
	tests/engine/test_figures.py::test_a_broken_segment_warns_under_a_good_total

servers: .cache/flink/installed .cache/s3/installed $(SHIPPED)  ## Fetch what the other suites run

# A tool that cannot be fetched is left to its tests, which skip, or fail under REQUIRE_SERVERS.
test-deploy: $(VENV)  ## The image, the manifests on a real control plane, and Prometheus 3
	-$(MAKE) --keep-going $(SHIPPED) deploy-tools
	$(BIN)/pytest -n 2 --dist loadfile tests/shipped
	PROMETHEUS_BIN=$(CURDIR)/$(PROMETHEUS_3)/usr/bin $(BIN)/pytest -n 3 --dist loadgroup \
		$(PROMETHEUS_TESTS) -k 'not a_year_of'

.cache/cluster/installed:
	rm -rf $(@D)
	micromamba create -y -q -p $(CURDIR)/$(@D) -c conda-forge \
		kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd
	@touch $@

.cache/buildah/installed: tests/shipped/unpack-debs
	rm -rf $(@D)
	micromamba create -y -q -p $(CURDIR)/$(@D) -c conda-forge buildah=1.43
	$< $(@D)/debian bookworm netavark
	@touch $@

# It stands in for the Dockerfile's base, so that no registry is needed. Only root can make it.
.cache/base-image/installed: tests/shipped/unpack-debs
	rm -rf --one-file-system $(@D)
	$< $(@D) bookworm debootstrap
	mirror=$$(tests/shipped/debian-mirror) && DEBOOTSTRAP_DIR=$(CURDIR)/$(@D)/usr/share/debootstrap \
		$(@D)/usr/sbin/debootstrap --variant=minbase \
		--include=python-is-python3,python3-pip,python3-venv bookworm $(@D)/root "$$mirror" >/dev/null
	rm $(@D)/root/var/cache/apt/archives/*.deb
	@touch $@

# conda-forge has no Prometheus 3, and Debian has it from forky on.
$(PROMETHEUS_3)/installed: tests/shipped/unpack-debs
	rm -rf $(@D)
	$< $(@D) forky prometheus promtool
	@touch $@

lint: $(VENV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

bench: .cache/bench-speed/installed  ## The tables of docs/performance.md; try ARGS=--help
	.cache/bench-speed/bin/python -m compileall -q monitor  # as pip has done for the peers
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

deploy-files: $(VENV)  ## Rewrite the dashboard's JSON, the operator's resources and the Flink job
	$(BIN)/python -m deploy.generate

deploy-tools: .cache/deploy-tools/bin/kustomize  ## What tests/deploy checks the manifests with

.cache/deploy-tools/bin/kustomize:
	micromamba create -y -q -p $(CURDIR)/.cache/deploy-tools -c conda-forge docker-compose kustomize

install: $(VENV)

$(VENV): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	$(BIN)/python -m compileall -q monitor  # for hosts that set PYTHONDONTWRITEBYTECODE
	@touch $@

pins:  ## Pin the newest versions that pyproject.toml allows
	$(PYTHON) -m venv --clear .cache/pins
	.cache/pins/bin/pip install --quiet -e '.[dev]'
	.cache/pins/bin/pip freeze --exclude-editable > constraints.txt
