// Package s3 keeps a cluster's checkpoints in Amazon S3, or a store that is compatible with it.
//
//	store, err := s3.Store("s3://bucket/folder?region=eu-west-1")
//	db, err := engine.Open(engine.Options{Cluster: engine.Cluster{Log: kafka.Log(address), Checkpoints: store}})
package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/viewd-db/viewd/engine"
)

// partBytes is what an upload holds in memory. S3 takes 10,000 parts, so it bounds a checkpoint to 312 GiB.
const partBytes = 32 << 20

// Store returns the folder of a bucket that exists. The address takes the options region, endpoint (a URL) and credentials.
//
// The credentials are those in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or else in ~/.aws/credentials.
// With credentials=role they are those of the machine, task or pod.
func Store(address string) (engine.CheckpointStore, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "s3" || u.Host == "" || u.User != nil {
		return nil, errors.New("the URL for checkpoints must be such as s3://bucket/folder, with no user")
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return nil, fmt.Errorf("the URL for checkpoints: %w", err)
	}
	for name := range query {
		if name != "region" && name != "endpoint" && name != "credentials" {
			return nil, fmt.Errorf("the URL for checkpoints takes region, endpoint and credentials, but not %q", name)
		}
	}
	endpoint, err := url.Parse(cmp.Or(query.Get("endpoint"), "https://s3.amazonaws.com"))
	if err != nil || endpoint.Host == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" || strings.Trim(endpoint.Path, "/") != "" {
		return nil, errors.New("the endpoint for checkpoints must be such as https://host:9000")
	}
	options := &minio.Options{Secure: endpoint.Scheme == "https", Region: cmp.Or(query.Get("region"), os.Getenv("AWS_REGION"))}
	switch query.Get("credentials") {
	case "":
		options.Creds = credentials.NewChainCredentials([]credentials.Provider{&credentials.EnvAWS{}, &credentials.FileAWSCredentials{}})
	case "role":
		options.Creds = credentials.NewIAM("")
	default:
		return nil, errors.New("the option credentials can only be role; give keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	client, err := minio.New(endpoint.Host, options)
	if err != nil {
		return nil, fmt.Errorf("the endpoint for checkpoints: %w", err)
	}
	return store{client, u.Host, strings.TrimPrefix(strings.Trim(u.Path, "/")+"/", "/")}, nil
}

type store struct {
	client         *minio.Client
	bucket, prefix string
}

func (s store) Put(ctx context.Context, name string, content io.Reader) error {
	_, err := s.client.PutObject(ctx, s.bucket, s.prefix+name, content, -1, minio.PutObjectOptions{PartSize: partBytes, DisableContentSha256: true, SendContentMd5: true})
	return err
}

func (s store) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	return s.client.GetObject(ctx, s.bucket, s.prefix+name, minio.GetObjectOptions{})
}

func (s store) List(ctx context.Context) (names []string, err error) {
	for object := range s.client.ListObjectsIter(ctx, s.bucket, minio.ListObjectsOptions{Prefix: s.prefix}) {
		if object.Err != nil {
			return nil, object.Err
		}
		names = append(names, strings.TrimPrefix(object.Key, s.prefix))
	}
	return names, ctx.Err() // the library takes the end of ctx for that of the list
}

func (s store) Delete(ctx context.Context, name string) error {
	return s.client.RemoveObject(ctx, s.bucket, s.prefix+name, minio.RemoveObjectOptions{})
}
