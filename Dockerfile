# One image for the server and its workers. See docs/deployment.md.

FROM node:22-slim AS page
WORKDIR /source/web
COPY web/package.json web/package-lock.json web/.npmrc ./
RUN npm ci --ignore-scripts
COPY web ./
RUN npm run build

FROM python:3.12-slim AS package
WORKDIR /source
COPY pyproject.toml hatch_build.py README.md LICENSE ./
COPY src src
COPY --from=page /source/src/agentsandbox/server/page src/agentsandbox/server/page
ARG EXTRAS=server,workers,postgres,redis,http,llm,metrics,tracing,xlsx
RUN python -m venv /opt/venv \
    && AGENTSANDBOX_PAGE=skip /opt/venv/bin/pip install --no-cache-dir ".[$EXTRAS]"

FROM python:3.12-slim
RUN useradd --uid 10001 --create-home agentsandbox \
    && install --directory --owner agentsandbox /data /flows /tokens
COPY --from=package /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
WORKDIR /data
EXPOSE 8000
ENTRYPOINT ["agentsandbox"]
CMD ["serve", "/flows", "--host", "0.0.0.0"]
