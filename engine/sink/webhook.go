package sink

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/viewd-db/viewd/engine"
	"github.com/viewd-db/viewd/engine/internal/connector"
	"github.com/viewd-db/viewd/engine/internal/record"
)

const (
	bodyBytes     = 1 << 20  // a request takes no further record once it has that many
	answerBytes   = 64 << 10 // how much of an answer is read, so that its connection can be used again
	firstBackoff  = 250 * time.Millisecond
	maxBackoff    = 30 * time.Second
	maxRetryAfter = time.Hour
)

// WebhookOptions sets up a webhook. Only URL is required.
type WebhookOptions struct {
	URL string
	// Secret signs each request as Standard Webhooks does. It is whsec_ and the key in base64, or else the key itself.
	Secret string
	// Authorization is the value of that header.
	Authorization string
	// BatchRows caps the records in a request. The default is 1,000.
	BatchRows int
	// Attempts is how often a request is tried before the sink fails. The default is 8.
	Attempts int
	// Timeout bounds each attempt. The default is 30 seconds.
	Timeout time.Duration
	// Transport makes the requests. The default is one of the sink's own, which heeds the environment's proxy.
	Transport http.RoundTripper
}

type webhook struct {
	WebhookOptions
	key      []byte
	client   http.Client
	encoder  *record.Encoder
	retrying func(error)

	body    []byte // an array that is yet to be closed
	records int
}

// Webhook returns a sink that posts records as JSON arrays, one request at a time. Only a 2xx status accepts them.
func Webhook(options WebhookOptions) (engine.Sink, error) {
	var err error
	w := newWebhook("", options, func(name, problem string, _ ...any) {
		err = errors.Join(err, fmt.Errorf("the webhook's %s %s", name, problem))
	})
	if err != nil {
		return nil, err
	}
	return w, nil
}

func declareWebhook(spec connector.SinkSpec) (engine.Sink, error) {
	o := spec.Options
	w := newWebhook(spec.Relation, WebhookOptions{
		URL: o.Required("url"), Secret: o.Text("secret", ""), Authorization: o.Text("authorization", ""),
		BatchRows: int(o.Int("batch_rows", 0, 1, 1_000_000)), Attempts: int(o.Int("attempts", 0, 1, 1000)), Timeout: o.Duration("timeout", 0),
	}, o.Fail)
	if o.Has("secret") && w.Secret == "" {
		o.Fail("secret", "must not be empty")
	}
	w.retrying = spec.Retrying
	return w, o.Err()
}

func newWebhook(relation string, o WebhookOptions, fail func(name, problem string, args ...any)) *webhook {
	if u, err := url.Parse(o.URL); err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		fail("url", "must be an http or https URL")
	}
	if strings.ContainsFunc(o.Authorization, unicode.IsControl) {
		fail("authorization", "must have no control characters")
	}
	if o.BatchRows < 0 || o.Attempts < 0 || o.Timeout < 0 {
		fail("counts and timeout", "must not be negative")
	}
	key := []byte(o.Secret)
	if encoded, ok := strings.CutPrefix(o.Secret, "whsec_"); ok {
		var err error
		if key, err = base64.StdEncoding.DecodeString(encoded); err != nil || len(key) == 0 {
			fail("secret", "must have a key in base64 after whsec_")
		}
	}
	o.BatchRows, o.Attempts = cmp.Or(o.BatchRows, 1000), cmp.Or(o.Attempts, 8)
	w := &webhook{WebhookOptions: o, key: key, encoder: record.NewEncoder(relation), client: http.Client{
		Transport: o.Transport, Timeout: cmp.Or(o.Timeout, 30*time.Second),
		// Rows and credentials go only where the URL says.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	if o.Transport == nil {
		w.client.Transport = &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: time.Minute, MaxResponseHeaderBytes: answerBytes}
	}
	return w
}

func (w *webhook) Deliver(ctx context.Context, batch engine.ChangeEventBatch) error {
	for r := range record.All(batch) {
		separator := byte(',')
		if w.records++; w.records == 1 {
			separator = '['
		}
		if w.body = w.encoder.Append(append(w.body, separator), r); w.records == w.BatchRows || len(w.body) >= bodyBytes {
			if err := w.Flush(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// Flush posts what has gathered. Every attempt has the same id.
func (w *webhook) Flush(ctx context.Context) error {
	if w.records == 0 {
		return nil
	}
	w.body = append(w.body, ']')
	id, body := "msg_"+rand.Text(), w.body
	w.body, w.records = nil, 0 // a transport may read the body even after it has answered
	for attempt, backoff := 1, firstBackoff; ; attempt, backoff = attempt+1, min(2*backoff, maxBackoff) {
		wait, isPassing, err := w.post(ctx, id, body)
		if err == nil || ctx.Err() != nil {
			return err
		}
		isLast := !isPassing || attempt == w.Attempts
		if !isLast {
			wait = max(wait, backoff/2+mathrand.N(backoff/2))
		}
		if w.retrying != nil && wait > 0 {
			w.retrying(err)
		}
		// Retry-After is waited out even after the last attempt, since whoever tries next knows nothing of it.
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return ctx.Err()
		}
		if isLast {
			return err
		}
	}
}

// post makes one attempt. Its error has neither the URL, which may be a secret, nor the receiver's words, which may quote rows.
func (w *webhook) post(ctx context.Context, id string, body []byte) (wait time.Duration, isPassing bool, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.URL, bytes.NewReader(body))
	if err != nil {
		return 0, false, withoutURL(err)
	}
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "viewd")
	request.Header.Set("Webhook-Id", id)
	request.Header.Set("Webhook-Timestamp", timestamp)
	if len(w.key) > 0 {
		mac := hmac.New(sha256.New, w.key)
		mac.Write([]byte(id + "." + timestamp + "."))
		mac.Write(body)
		request.Header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	}
	if w.Authorization != "" {
		request.Header.Set("Authorization", w.Authorization)
	}
	answer, err := w.client.Do(request)
	if err != nil {
		return 0, true, withoutURL(err)
	}
	_, _ = io.CopyN(io.Discard, answer.Body, answerBytes) // the status alone decides
	_ = answer.Body.Close()
	status := answer.StatusCode
	if status/100 == 2 {
		return 0, false, nil
	}
	isPassing = status >= 500 || status == http.StatusRequestTimeout || status == http.StatusTooManyRequests
	return retryAfter(answer.Header.Get("Retry-After")), isPassing, fmt.Errorf("the webhook answered %d %s", status, http.StatusText(status))
}

func withoutURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	return fmt.Errorf("the webhook gave no answer: %w", err)
}

// retryAfter reads that header, which has seconds or a date. Anything else is no wait.
func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	if date, err := http.ParseTime(header); err == nil {
		return min(max(0, time.Until(date)), maxRetryAfter)
	}
	return 0
}

func (w *webhook) Shutdown(context.Context) error {
	if w.body, w.records = nil, 0; w.Transport == nil {
		w.client.CloseIdleConnections()
	}
	return nil
}
