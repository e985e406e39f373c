# GO_IMAGE names any image with Go in it, such as a mirror's copy.
ARG GO_IMAGE=golang:1.26

FROM --platform=$BUILDPLATFORM $GO_IMAGE AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /out/depbroker ./cmd/depbroker \
    && mkdir /out/data \
    && cp /etc/ssl/certs/ca-certificates.crt /out/

FROM scratch
COPY --from=build /out/depbroker /usr/local/bin/depbroker
# For `depbroker bind`, when the broker has a public certificate.
COPY --from=build /out/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build --chown=65532:65532 /out/data /var/lib/depbroker
ENV PATH=/usr/local/bin DEPBROKER_DATA_DIR=/var/lib/depbroker DEPBROKER_LISTEN=:8005
USER 65532:65532
EXPOSE 8005
ENTRYPOINT ["depbroker"]
CMD ["--help"]
