package codec_test

import (
	"context"
	"encoding/hex"
	"fmt"
	"log"

	"github.com/google/uuid"

	"github.com/tyke-kv/tyke"
	"github.com/tyke-kv/tyke/codec"
)

func Example() {
	ctx := context.Background()
	db, err := tyke.Open(ctx, "mem:")
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	// Every UUID of this schema takes 16 bytes, and one key holds a JSON string.
	app := tyke.NewSchema("app", tyke.TypeCodec(codec.Binary[uuid.UUID]()))
	motto := tyke.Key[tyke.Value[string]](app, "motto", tyke.Codec(codec.JSON[string]()))

	if err := motto.Set("hello").Do(ctx, db); err != nil {
		log.Fatal(err)
	}
	stored := tyke.Key[tyke.Value[string]](tyke.NewSchema("app"), "motto")
	fmt.Println(stored.Get().Do(ctx, db))
	// Output: "hello" <nil>
}

func ExampleNew() {
	hexadecimal := codec.New("hex",
		func(v []byte) ([]byte, error) { return hex.AppendEncode(nil, v), nil },
		func(text []byte) ([]byte, error) { return hex.AppendDecode(nil, text) },
	)
	fmt.Println(hexadecimal.Encode([]byte{1, 255}))
	// Output: 01ff <nil>
}
