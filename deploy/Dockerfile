# From the repository's root:
#   docker build -f deploy/Dockerfile --target serving -t knowtree .
#   docker build -f deploy/Dockerfile --target training -t knowtree-training .

FROM python:3.14-slim-trixie AS source
RUN python -m venv /opt/knowtree
WORKDIR /src
COPY . .

FROM source AS build-serving
RUN /opt/knowtree/bin/pip install --no-cache-dir -c constraints.txt '.[distributed,s3]'

FROM source AS build-training
# g++ builds gensim.
RUN apt-get update && apt-get install -y --no-install-recommends g++
RUN /opt/knowtree/bin/pip install --no-cache-dir -c constraints.txt '.[distributed,s3,training]'

FROM python:3.14-slim-trixie AS runtime
RUN useradd --uid 10001 --home-dir /tmp knowtree && install -d -o knowtree /var/lib/knowtree
# Only /tmp need be writable: compiled kernels, uploads and downloaded encoders go there.
ENV PATH=/opt/knowtree/bin:$PATH HOME=/tmp KNOWTREE_HOST=0.0.0.0 KNOWTREE_DATA=/var/lib/knowtree
USER 10001:10001
EXPOSE 8470 8471
ENTRYPOINT ["knowtree"]

FROM runtime AS training
COPY --from=build-training /opt/knowtree /opt/knowtree

FROM runtime AS serving
COPY --from=build-serving /opt/knowtree /opt/knowtree
