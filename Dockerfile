FROM python:3.11-slim

COPY . /source
# For a GPU, build with --build-arg TORCH_BACKEND=cu130, or another CUDA build that uv knows.
ARG TORCH_BACKEND=cpu
RUN pip install --no-cache-dir uv \
    && uv pip install --system --no-cache --compile-bytecode --torch-backend "$TORCH_BACKEND" \
        -c /source/constraints.txt /source \
    && pip uninstall --yes uv && rm -r /source

RUN useradd --create-home evalcore && install -d -o evalcore /data /project
USER evalcore
ENV EVALCORE_WORKSPACE=/data/workspace HF_HOME=/data/models
VOLUME /data
# Mount evalcore.toml, its prompts and .streamlit/secrets.toml here.
WORKDIR /project

EXPOSE 8501
HEALTHCHECK CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8501/_stcore/health')"]
CMD ["evalcore", "app", "--address", "0.0.0.0", "--port", "8501", "--no-browser"]
