// Package logs sets up the structured logs of both programs.
package logs

import (
	"fmt"
	"os"

	"github.com/go-logr/logr"
	"github.com/go-logr/zapr"
	"github.com/spf13/pflag"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"k8s.io/klog/v2"
)

// Options choose the level and the format.
type Options struct {
	Level, Format string
}

// AddFlags binds the options to flags.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.Level, "log-level", "info", "Least level to log: debug, info or error")
	flags.StringVar(&o.Format, "log-format", "json", "Format of the log: json or console")
}

// New returns a logger on standard error, and makes it that of the Kubernetes libraries too. Their
// verbose levels, which can show the bodies of requests, stay off even at debug.
func (o *Options) New() (logr.Logger, error) {
	level, err := zapcore.ParseLevel(o.Level)
	if err != nil {
		return logr.Logger{}, fmt.Errorf("--log-level: %w", err)
	}
	config := zap.NewProductionEncoderConfig()
	config.EncodeTime = zapcore.ISO8601TimeEncoder
	var encoder zapcore.Encoder
	switch o.Format {
	case "json":
		encoder = zapcore.NewJSONEncoder(config)
	case "console":
		encoder = zapcore.NewConsoleEncoder(config)
	default:
		return logr.Logger{}, fmt.Errorf("--log-format is %q: use json or console", o.Format)
	}
	log := zapr.NewLogger(zap.New(zapcore.NewCore(encoder, zapcore.Lock(os.Stderr), level)))
	klog.SetLogger(log)
	return log, nil
}
